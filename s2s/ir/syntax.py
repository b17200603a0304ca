"""Python syntax that has no function in `operator`, as functions, so that all ops are calls.

The emitter prints each of these as the syntax that it stands for.
"""

from __future__ import annotations

from typing import Any, NoReturn


def make_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def make_list(*items: Any) -> list[Any]:
    return list(items)


def make_set(*items: Any) -> set[Any]:
    return set(items)


def make_dict(*keys_and_values: Any) -> dict[Any, Any]:
    return dict(zip(keys_and_values[::2], keys_and_values[1::2]))


def unpack(iterable: Any, count: int) -> tuple[Any, ...]:
    """The right side of `a, b = iterable`."""
    items = tuple(iterable)
    if len(items) != count:
        raise ValueError(f"expected {count} values to unpack, got {len(items)}")
    return items


def is_in(item: Any, container: Any) -> bool:
    return item in container


def not_in(item: Any, container: Any) -> bool:
    return item not in container


def text(template: str, *values: Any) -> str:
    """An f-string."""
    return template.format(*values)


def throw(error: Any, *cause: Any) -> NoReturn:
    """`raise error`, or `raise error from cause`."""
    if cause:
        raise error from cause[0]
    raise error


def call(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """A call of code that runs as it stands."""
    return function(*args, **keywords)


def call_method(receiver: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(receiver, name)(*args, **keywords)


def augment(in_place: Any, target: Any, value: Any, owner: Any = None) -> Any:
    """`target += value` and its kin, before it is known whether that mutates or rebinds.

    `owner` is the `a` of `a[i] += value`.
    """
    return in_place(target, value)


def set_global(name: str, value: Any) -> None:
    """Assignment to a variable of the enclosing module or function."""
    raise NotImplementedError("only the compiler knows which module is meant")


# Arrays and containers share `x[i]`, but not its derivative, so arrays get their own forms.


def read(array: Any, index: Any) -> Any:
    return array[index]


def write(array: Any, index: Any, value: Any) -> None:
    array[index] = value


def write_add(array: Any, index: Any, value: Any) -> None:
    array[index] += value


def accumulate(total: Any, term: Any) -> Any:
    """The sum of two derivatives of one shape. It reuses `total` where nothing else holds it."""
    return total + term


def accumulate_at(total: Any, term: Any, *path: Any) -> Any:
    """`total` with `term` added at `total[path[0]][path[1]]...`, in place where that is safe."""
    total = view = total.copy()
    for index in path[:-1]:
        view = view[index]
    view[path[-1]] += term
    return total


def scale(derivative: Any, partial: Any) -> Any:
    """One step of the chain rule."""
    return derivative * partial


def repeat(sequence: Any, count: Any) -> Any:
    return sequence * count


def narrow(value: Any, kinds: int) -> Any:
    """The same value, in a branch where it is known to be of one of these kinds."""
    return value


def alike(derivative: Any, value: Any) -> Any:
    """The same derivative, which is known to have the shape of `value`."""
    return derivative


def detach(value: Any) -> Any:
    """The same value, as a constant to this derivative but not to one that is taken of it."""
    return value


def or_zeros(derivative: Any, value: Any) -> Any:
    """What a rule gave for `value`, where None stands for zero."""
    return 0.0 * value if derivative is None else derivative


def in_precision(derivative: Any, value: Any, numbers_too: bool = False) -> Any:
    """The same derivative, in the precision of `value`, where the compiler knows that.

    A Python number takes the precision of what it meets, so it stays as it is unless `numbers_too`.
    """
    return derivative


def produce(item: Any) -> None:
    """`yield item`, in a generator that runs as it stands."""


def start(iterable: Any) -> Any:
    """The iterator of a `for` loop that a generator leaves and comes back to."""
    return iter(iterable)
