"""Estimates how long a derivative takes, as a formula in its arguments.

For a loop over `range(len(x))` whose two sweeps take 0.4 µs a trip, the formula is, in effect:

    def estimate(args, kwargs):
        v0 = args[0].shape[0]
        return ((4e-07 * v0, 1e-06 + 8e-09 * v0),)

The two numbers are the seconds with NumPy and as machine code. They decide only when to compile
and when to warn, so a bad estimate costs time and never changes a result by more than rounding.
"""
