"""Objects that are a list or a dict underneath: deques, defaultdicts, and subclasses of them all.

The compiler treats such an object as any other, with one more field that holds its items.
"""

import collections
import functools

ITEMS = "__items__"  # the name of that field


def bases():
    return collections.deque, collections.defaultdict, collections.OrderedDict, list, dict


BASES = bases()


def base_of(cls):
    """The built-in class that holds the items of an instance, or None if there is none."""
    if cls is list or cls is dict or not isinstance(cls, type):
        return None
    return next((base for base in cls.__mro__ if base in bases()), None)


def items_of(x, field=ITEMS):
    """x as its built-in class has it, without the methods that a subclass overrides."""
    base = overridden_base(type(x))  # type: ignore[arg-type]
    return BuiltIn(x, base) if base else x


@functools.lru_cache(maxsize=256)
def overridden_base(cls):
    base = base_of(cls)
    own = (name for each in cls.__mro__[: cls.__mro__.index(base)] for name in vars(each))
    unrelated = ("__doc__", "__init__", "__new__", "__repr__", "__hash__", "__dict__", "__module__")
    return base if any(hasattr(base, name) and name not in unrelated for name in own) else None


class BuiltIn:
    """Passes each operation on to the built-in class of an object."""

    def __init__(self, x, base):
        self.x, self.base = x, base

    def __getattr__(self, name):
        return getattr(self.base, name).__get__(self.x)

    def __getitem__(self, key):
        return self.base.__getitem__(self.x, key)

    def __setitem__(self, key, value):
        self.base.__setitem__(self.x, key, value)

    def __delitem__(self, key):
        self.base.__delitem__(self.x, key)

    def __contains__(self, key):
        return self.base.__contains__(self.x, key)

    def __iter__(self):
        return self.base.__iter__(self.x)

    def __len__(self):
        return self.base.__len__(self.x)


def set_maxlen(queue, maxlen):
    """Empty a deque, and give it its greatest length."""
    collections.deque.__init__(queue, (), maxlen)
