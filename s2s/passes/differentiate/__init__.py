"""Differentiation of specialised IR, in both modes, from one set of rules.

Its output is untyped, and calls the rules as functions. Specialising it again expands them.
"""
