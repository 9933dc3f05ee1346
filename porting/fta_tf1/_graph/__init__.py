"""The graph in a checkpoint's .meta file.

nodes.py reads the file as plain data, and cutting.py takes out the part between some inputs and outputs. layers.py
finds the layers in it with patterns.py, and ends.py a network's inputs and outputs. Only running.py runs anything,
and only what safety.py allows. tilings.py and network.py read a network of the authors' kind, for `load`.
"""
