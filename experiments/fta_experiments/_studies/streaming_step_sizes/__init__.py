"""How much the step size matters to `Regressor`, and to the linear models of River and Vowpal Wabbit."""

from fta_experiments._extras import require

require("streaming")
