"""Trades a second forward sweep for memory: a loop of n trips keeps O(√n) states.

    for i in steps:                       for i in steps:
      u = step u                            if i is a square: append checkpoints, u
                                            u = step u
                                 ->       for k in reversed(range(len(checkpoints))):
                                            u = pop checkpoints
                                            for i in steps[k² : (k + 1)²]: u = step u
    for i in reversed(steps):               for i in reversed(steps[k² : (k + 1)²]):
      du = undo du, u                         du = undo du, u

Segments that grow need no trip count in advance, so `while` and `break` work alike. The pass runs
while the reverse sweep still reads its twin, and makes the replay that twin. So `save` stores
values for one segment at a time.
"""

from s2s.passes.memory.checkpoint.choose import checkpoint_loops

__all__ = ["checkpoint_loops"]
