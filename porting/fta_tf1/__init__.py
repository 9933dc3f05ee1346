"""TensorFlow 1 programs and checkpoints, and the FTA authors' class, on today's frameworks."""

# _run/ is the command `fta-run-tf1`, and _graph/ reads and runs the graph that is saved with a checkpoint.
# _load.py turns a checkpoint into a list of _steps.py, from that graph (_agreement.py) or else from the settings
# (_architecture.py). _torch.py, _keras.py, _flax.py and _numpy.py build it, and _port.py is the command `fta-port`.

from fta_tf1._activation import FTA
from fta_tf1._adam import AdamState
from fta_tf1._checkpoint import read_variables
from fta_tf1._graph.running import original
from fta_tf1._load import load, load_adam, restore
from fta_tf1._numpy import NumpyNetwork

__all__ = ["FTA", "AdamState", "NumpyNetwork", "load", "load_adam", "original", "read_variables", "restore"]
