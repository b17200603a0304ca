"""Finds a function's text and translates ("lowers") it to untyped IR. `lower.py` is the way in.

`Lowering`, in `functions.py`, connects the parts. `Flow` builds branches and loops, `Variables`
reads and writes names, and each other part lowers one kind of syntax through those two.
"""
