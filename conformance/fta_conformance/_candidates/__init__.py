"""What is checked: the library's own functions (subjects.py), or a user's function, class or layer.

loading.py finds a user's candidate by name, activations.py calls it whatever its signature, and given.py reads the
settings that a user states.
"""
