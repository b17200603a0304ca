"""Turns a row of samples into the model that a user would have written."""

import importlib.util
import itertools
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from types import MethodDescriptorType

import numpy as np
from sampling import Draw

from s2s.ir.types import is_literal

_FOLDER = tempfile.TemporaryDirectory(prefix="s2s-samples-")
_NUMBERS = itertools.count()

_TEXT = """\
import numpy as np


def model({parameters}):
    {first} = {before}
    result = {call}
    return {returned}


def loss({parameters}):
    return energy(model({parameters}))


def weighted({parameters}, weights):
    result = model({parameters})
    if not isinstance(result, (tuple, list)):
        return np.real(np.vdot(weights[0], result))
    total = 0.0
    for weight, part in zip(weights, result):
        total = total + np.real(np.vdot(weight, part))
    return total


def overwritten({parameters}):
    {first} = {first} * 1.0
    result = model({parameters})
    {first} *= 1.5
    return energy(result) + energy({first})
"""


def energy(x):
    if isinstance(x, (tuple, list)):
        total = 0.0
        for part in x:
            total = total + energy(part)
        return total
    return np.sum(np.real((x + 0.5) ** 2))


class _Speller:
    """Writes draws as parameters, literals as themselves, and other constants as globals."""

    def __init__(self):
        self.parameters, self.constants = [], {}

    def text(self, value):
        if isinstance(value, Draw):
            self.parameters.append(f"x{len(self.parameters)}")
            return self.parameters[-1]
        if type(value) in (list, tuple):
            items = "".join(f"{self.text(item)}, " for item in value)
            return f"[{items}]" if type(value) is list else f"({items})"
        if is_literal(value) and "nan" not in repr(value) and "inf" not in repr(value):
            return repr(value)
        self.constants[f"constant{len(self.constants)}"] = value
        return next(reversed(self.constants))

    def call(self, row, as_method):
        args = [self.text(arg) for arg in row.args]
        args += [f"{name}={self.text(value)}" for name, value in row.keywords.items()]
        callee = row.caller or row.function
        if as_method or isinstance(callee, MethodDescriptorType):
            return f"{args[0]}.{callee.__name__}({', '.join(args[1:])})"
        return f"{self.text(callee)}({', '.join(args)})"


def _imported(text, constants):
    name = f"sample{next(_NUMBERS)}"
    path = Path(_FOLDER.name, f"{name}.py")
    path.write_text(text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module).update(constants, energy=energy)
    return module


@lru_cache(maxsize=8)  # so the checks of one row share the derivatives that they compile
def written(row, as_method=False):
    """A module whose `model` makes the row's call. If the call only writes, the model returns
    what it wrote to."""
    speller = _Speller()
    call = speller.call(row, as_method)
    first = speller.parameters[0]
    fields = {"parameters": ", ".join(speller.parameters), "first": first, "call": call}
    module = _imported(_TEXT.format(before=first, returned="result", **fields), speller.constants)
    if module.model(*row.arguments()) is not None:
        return module
    text = _TEXT.format(before=f"np.copy({first})", returned=first, **fields)
    return _imported(text, speller.constants)
