"""Rules for the functions of `math` that NumPy lacks."""
