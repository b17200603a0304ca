"""Passes that make a derivative read as a person would write it, for the NumPy back end."""
