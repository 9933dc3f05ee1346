"""How much the step size matters to `Regressor`, and to the linear models of River and Vowpal Wabbit."""
