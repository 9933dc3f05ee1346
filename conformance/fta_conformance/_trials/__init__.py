"""What a check works with.

- trial.py runs the subject in one mode and collects the findings.
- probes.py, update_examples.py, networks.py and situations/ are the inputs, with their exact results.
- causes.py and update_causes.py recognize known mistakes in wrong results.
"""
