"""Iterators that keep their place in plain attributes, through which a derivative can pass."""

# mypy: no-check-untyped-defs

import numpy as np

from s2s.helpers.checks import refuse

FINISHED = 1 << 30  # the number of no `yield`


class Resumable:
    """A generator. `advance(state)` runs it to its next item, if it has one."""

    def __iter__(self):
        while self.advance(self.state):
            yield self.state["item"]

    def __next__(self):
        if not self.advance(self.state):
            raise StopIteration
        return self.state["item"]

    def close(self):
        self.state["next"] = FINISHED

    def send(self, value):
        refuse("a generator of differentiated values cannot be sent a value; use `next`")


def visits(operands, order):
    """The indices that `np.nditer` visits, in an order that may depend on the arrays' strides."""
    elements = np.nditer(operands, ["multi_index", "zerosize_ok"], order=order)
    return tuple(elements.multi_index for _ in elements)


class Elements:
    """As much of `np.nditer` as steps through arrays an element at a time."""

    def __init__(self, operands, order):
        self.operands, self.iterindex, self.indices = operands, 0, visits(operands, order)
        self.shape = np.broadcast_shapes(*[operand.shape for operand in operands])
        self.itersize = len(self.indices)

    @property
    def finished(self):
        return self.iterindex >= self.itersize

    @property
    def multi_index(self):
        return self.indices[self.iterindex]

    @property
    def index(self):
        return int(np.ravel_multi_index(self.multi_index, self.shape))

    @property
    def value(self):
        views = ()
        for operand in self.operands:
            views += (self.view(operand),)
        return views[0] if len(views) == 1 else views

    def view(self, operand):
        whole = operand if operand.shape == self.shape else np.broadcast_to(operand, self.shape)
        return whole[self.multi_index + (...,)]  # noqa: RUF005 - a star would build a list

    def __getitem__(self, k):
        return self.view(self.operands[k])

    def __setitem__(self, k, value):
        self.view(self.operands[k])[...] = value

    def iternext(self):
        self.iterindex += 1
        return not self.finished

    def __iter__(self):
        while not self.finished:
            yield self.value
            self.iterindex += 1

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        return False
