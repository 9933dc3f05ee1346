"""Moving weights between frameworks. layers.py lists a model's layers in one form, and copying.py pairs them."""
