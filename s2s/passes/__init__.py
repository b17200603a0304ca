"""Transformations of the IR. `pipeline.py` gives their order."""
