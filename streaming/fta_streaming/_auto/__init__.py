"""The learners that need no settings. Read definition.py first.

It takes one step on the arrays of state.py. ranges.py standardizes the inputs, and targets.py the importances and the
targets. ensemble.py turns the heads' scores into one prediction, and excess.py adds the mean of a regressor's outliers.
Before a step that needs it, growth.py makes room for a new input or class, or rescales an input.

values.py, examples.py and tables.py read what a caller passes, and learner.py joins that to the steps. regressor.py and
classifier.py add what is particular to their targets, and passes.py serves scikit-learn's `fit`.
"""
