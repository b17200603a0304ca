"""What is written into generated modules.

The functions here are copied, as text, into each module that needs them. So they import only
the standard library, NumPy, SciPy and each other, and have no annotations to get in a reader's way.
"""
