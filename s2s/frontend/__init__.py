"""Finds a function's text and lowers it to untyped IR. `lower.py` is the way in.

Lowering is one object, whose class is built up a file at a time: `flow`, `expressions`,
`comprehensions`, `calls`, `statements`, `control`, `handlers`, `functions`. A method that is named
after a libcst class lowers that class.
"""
