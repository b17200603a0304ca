"""Rules for the functions of `cmath` that NumPy lacks."""
