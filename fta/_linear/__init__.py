"""The sliding-step updates. Each is `w + rule(a, q) * error * direction`, and sgd.py is the shortest to read first.

An update (sgd.py, td.py, traces.py) goes through three stages:

1. reader.py brings every argument to the framework, dtype and shape of the weights, and learners.py predicts.
2. direction.py finds q, with the direction scaled down if q would overflow.
3. A rule from `fta.step_rules` (built on rule_base.py) sizes the step. losses.py does so for the other losses.

tuning.py and schedule.py give an update its `rates` and its `alpha`. weights.py predicts and adds a step, and
tile_coder.py makes sparse features. overflow.py holds the guards that all of them use against 0 * inf.

network.py and network_td.py are the steps for whole networks, on the groups of parameters in groups.py.
"""
