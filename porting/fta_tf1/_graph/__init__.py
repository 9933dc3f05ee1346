"""The graph in a checkpoint's .meta file.

nodes.py reads the file as plain data, and cutting.py takes out the part between some inputs and outputs. layers.py
finds the layers in it with patterns.py, and ends.py a network's inputs and outputs. running.py is `original`. It runs
the part in a session.py, as far as safety.py allows, in the batches.py that it needs, and with gradients.py.
tilings.py and network.py read a network of the authors' kind, for `load`.
"""
