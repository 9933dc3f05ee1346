"""The learners that need no settings. Read definition.py first.

It takes one step on the arrays of state.py. ranges.py turns a value into a standard score, targets.py decides how much
of a target and of an importance to believe, and blend.py turns the heads' opinions into one prediction. Before a step
that needs it, growth.py makes room for a new input or class, and moves a range's frame.

text.py, values.py, examples.py and tables.py read what a caller passes, and learner.py joins that to the steps.
regressor.py and classifier.py add what is particular to their targets, and passes.py serves scikit-learn's `fit`.
"""
