"""The learners that need no settings. Read definition.py first.

It takes one step on the arrays of state.py, with the help of moments.py and verdict.py. examples.py reads what a
caller passes, and learner.py joins the two. regressor.py and classifier.py add what is particular to their targets.
"""
