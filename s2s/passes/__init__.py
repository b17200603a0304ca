"""Transformations of the IR. `s2s.pipeline` gives their order."""
