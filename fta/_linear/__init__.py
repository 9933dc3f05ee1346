"""The updates of linear models. Each is `w + rule(a, q) * error * direction`. Read sgd.py first.

An update (sgd.py, td.py, traces.py, sparse_traces.py) goes through three stages:

1. reader.py brings every argument to the framework, dtype and shape of the weights, and learners.py predicts.
2. direction.py finds q, with the direction scaled down if q would overflow.
3. A rule from `fta.step_rules` sizes the step. losses.py does so for the other losses.

tuning.py and schedule.py give an update its `rates` and its `alpha`. weights.py predicts and adds a step, and
tile_coder.py makes sparse features, with hashing.py. With Numba, NumPy calls first try the loops in kernels/.
"""
