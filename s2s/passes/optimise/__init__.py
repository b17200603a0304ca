"""Passes that make the code shorter, quicker or easier to read."""
