"""The streaming learner against plain steps, River and Vowpal Wabbit."""
