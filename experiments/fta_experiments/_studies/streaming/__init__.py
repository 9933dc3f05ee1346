"""The streaming learners against River and Vowpal Wabbit."""
