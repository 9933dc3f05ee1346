"""Running a model of any framework on NumPy rows, in evaluation mode and without changing it.

models.py finds out how to call a model. inputs.py and outputs.py pair two models' inputs and outputs, backends.py
takes gradients, and calls.py and traces.py show what happens inside: FTA's calls, and the layers.
"""
