"""Moving weights between frameworks.

plan.py lists the layers to copy. copying.py decides how layers are paired: by the data of an example (by_data.py),
or by what is known without one (by_name.py). flatten.py finds how a flatten has reordered a layer's inputs,
and target.py writes and takes back.
"""
