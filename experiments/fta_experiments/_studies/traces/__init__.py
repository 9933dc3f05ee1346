"""Sliding TD(λ) against other traces. study.py runs the methods on predictions (streams.py) and control (car.py)."""

from fta_experiments._extras import require

require("traces")
