"""The streaming learners against River and Vowpal Wabbit."""

from fta_experiments._extras import require

require("streaming")
