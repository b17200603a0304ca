"""A derivative with respect to a pandas Series or DataFrame, whose gradient has the same labels.

The derivative is taken with respect to arrays, of a function that first puts the labels back.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any, cast

import numpy as np

from s2s.calling.dispatch import Version
from s2s.calling.options import Options
from s2s.environment.describe import is_code
from s2s.helpers.pandas_numbers import is_table, like
from s2s.helpers.shadows import parts_of, rebuild


def labels_in(x: Any) -> Any:
    """The pandas objects in x, in dicts by key, position or field. It is None if there are none."""
    if is_table(x):
        return x
    mirrored = (
        type(x) in (tuple, dict) or dataclasses.is_dataclass(x) or hasattr(type(x), "_fields")
    )
    parts = parts_of(x) if mirrored else None
    found = {str(key): labels_in(part) for key, part in (parts or {}).items()}
    return {key: labels for key, labels in found.items() if labels is not None} or None


def _changed(change: Callable[[Any, Any], Any], x: Any, labels: Any) -> Any:
    if labels is None or is_table(labels):
        return x if labels is None else change(labels, x)
    return rebuild(x, lambda key, part: _changed(change, part, labels.get(str(key))))


def _numbers(labels: Any, x: Any) -> Any:
    same = not is_table(x) or all(a.equals(b) for a, b in zip(x.axes, labels.axes))
    return np.array(x if same else x.reindex_like(labels), float)


def dressed(x: Any, labels: Any) -> Any:
    """x, with pandas objects in place of its arrays."""
    return _changed(like, x, labels)


def relabelled(function: Any, labels: Any, /, *args: Any, **keywords: Any) -> Any:
    return function(*dressed(args, labels), **keywords)


class Labelled:
    """Takes the arguments of a model, and calls the derivative of `relabelled`."""

    def __init__(
        self, make: Any, given: tuple[Any, ...], signature: Signature, options: Options
    ) -> None:
        """`given` has the arguments with which `make` made the model's own derivative."""
        self.make, self.given = make, given
        self.derivative: Any = None
        self.kind, self.bare, self.has_aux = options.kind, options.bare, options.has_aux
        self.params = list(signature.parameters.values())
        self.wrt = [list(signature.parameters).index(name) for name in options.wrt]
        self.hidden = not is_code(given[0])  # the model itself then comes first in each call

    def version(self, values: Sequence[Any]) -> Version | None:
        """What to run for these values of the parameters, if they have labels."""
        values = values[self.hidden :]
        by_position = all(self.params[k].kind <= Parameter.POSITIONAL_OR_KEYWORD for k in self.wrt)
        if not by_position or labels_in(tuple(values[k] for k in self.wrt)) is None:
            return None
        function, kind, _, *options = self.given
        if self.derivative is None:
            wrt = tuple(k + 1 for k in self.wrt)
            model = functools.partial(relabelled, function)
            self.derivative = self.make(model, kind, wrt[0] if self.bare else wrt, *options)
        return Version(self, lambda: True, cast(Any, self), "")

    # It stands for the compiled module too. Errors have been located by the time they get here.
    origins = ()

    @property
    def text(self) -> str:
        return self.derivative.source

    def arguments(self, args: Sequence[Any]) -> tuple[Any, ...]:
        labels = labels_in(tuple(x if k in self.wrt else None for k, x in enumerate(args)))
        return labels, *_changed(_numbers, tuple(args), labels)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        args = args[self.hidden :]
        chosen = args[self.wrt[0]] if self.bare else tuple(args[k] for k in self.wrt)
        labels = labels_in(chosen)
        if self.kind in ("jvp", "hvp"):
            keywords["tangents"] = _changed(_numbers, keywords["tangents"], labels)
        found = self.derivative(*self.arguments(args), **keywords)
        if self.kind == "value_and_grad":
            return found[0], dressed(found[1], labels)
        if self.kind == "vjp":
            return found[0], lambda cotangent: dressed(found[1](cotangent), labels)
        if self.kind == "grad" and self.has_aux:
            return dressed(found[0], labels), found[1]
        if self.kind == "hessian" and is_table(labels) and labels.ndim == 1:
            return type(labels.to_frame())(found, labels.index, labels.index)
        return dressed(found, labels) if self.kind in ("grad", "hvp") else found
