"""Saves memory by running a loop twice: of its n states, only about √n are kept at a time.

    for i in steps:                       for i in steps:
      u = step u                            if i is a square: append checkpoints, u
                                            u = step u
                                 ->       for k in reversed(range(len(checkpoints))):
                                            u = pop checkpoints
                                            for i in steps[k² : (k + 1)²]: u = step u
    for i in reversed(steps):               for i in reversed(steps[k² : (k + 1)²]):
      du = undo du, u                         du = undo du, u

The segments grow, so the number of trips need not be known in advance, and `while` and `break` work
too. The pass runs before `save`, and makes the reverse loop read the variables of the second run.
So `save` stores the values of one segment at a time.
"""

from s2s.passes.memory.checkpoint.choose import checkpoint_loops

__all__ = ["checkpoint_loops"]
