"""Learn from one example at a time, with FTA features and sliding steps.

`AutoRegressor` and `AutoClassifier` need no settings (_auto/). `Regressor` and `TDPredictor` have fixed features and a
step size of your choice (_learner.py). Each is defined with NumPy and the functions of `fta`. Where Numba is
installed, the loops of _compiled/ take the same steps sooner.

All four share _moments.py, which guards against outliers, _journal.py, which makes an example count whole or not at
all, and _file.py with _migrations.py, which store them.
"""

from fta_streaming._auto.classifier import AutoClassifier
from fta_streaming._auto.regressor import AutoRegressor
from fta_streaming._regressor import Regressor
from fta_streaming._td import TDPredictor

__all__ = ["AutoClassifier", "AutoRegressor", "Regressor", "TDPredictor"]
