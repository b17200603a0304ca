"""The function that a call of a derivative runs first.

It has the model's own parameters, so that Python binds the arguments, and it tests inline whether
they suit the version that ran last. For a model of two floats it is, in effect:

    def f_grad(x, y):
        fits = type(x) is float and type(y) is float and latest.still_valid()
        version = latest if fits else select(x, y)
        return version.run(x, y)
"""

from __future__ import annotations

import inspect
import linecache
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from types import ModuleType
from typing import Any

from s2s.calling.cache import Compiled
from s2s.environment.conditions import Conditions
from s2s.environment.matching import Test, matcher
from s2s.environment.observe import World
from s2s.errors import CompileError, OtherMode, Span, located

_FORMS: dict[Any, str] = {
    Parameter.VAR_POSITIONAL: "*{0}",
    Parameter.VAR_KEYWORD: "**{0}",
    Parameter.KEYWORD_ONLY: "{0}={0}",
}

_TEMPLATE = """\
def {name}{signature}:
    _s2s_version = {latest} if {fits} else {select}({described})
    try:
        return _s2s_version.run({passed})
    except {other_mode} as _s2s_error:
        _s2s_again = {change_mode}(_s2s_error)
    except {exception} as _s2s_error:
        _s2s_version.locate(_s2s_error)
        raise
    return _s2s_again({own})
"""


@dataclass(slots=True)
class Version:
    """A derivative, compiled for one kind of call."""

    run: Callable[..., Any]
    still_valid: Callable[[], bool]
    compiled: Compiled
    file: str
    notes: Sequence[str] = ()  # comments for the top of `.source`
    # The descriptions of the arguments that are tested only as far as the module relies on them.
    objects: dict[int, Any] = field(default_factory=dict)
    tests: dict[int, Test] = field(default_factory=dict)

    @classmethod
    def of(cls, module: ModuleType, compiled: Compiled, world: World) -> Version:
        guard = world.guard(frozenset(compiled.relied_on))
        return cls(getattr(module, compiled.entry), guard, compiled, str(module.__file__))

    def expect(self, objects: dict[int, Any]) -> None:
        relied_on, self.objects = frozenset(self.compiled.relied_on), objects
        self.tests = {k: matcher(description, relied_on) for k, description in objects.items()}

    def fits(self, values: Sequence[Any]) -> bool:
        return all(k < len(values) and test(values[k]) for k, test in self.tests.items())

    def become(self, other: Version) -> None:
        """Run another module from now on, for the same kind of call."""
        self.still_valid, self.compiled, self.file = other.still_valid, other.compiled, other.file
        self.run, self.notes = other.run, other.notes
        self.expect(self.objects)

    def locate(self, error: Exception) -> None:
        """Add to an exception the line of the model that the failing code came from."""
        refused = isinstance(error, CompileError)
        if refused and re.match(r".+:\d+:\d+: ", str(error)):
            return
        # A refusal always has a place, if only the model's first line.
        span = self._origin([0] * refused + self._failing_rows(error))
        if span and refused:
            error.args = (located(span, *str(error).split("\n", 1)),)
        elif span:
            place = f'File "{span.file}", line {span.line}'
            error.add_note(f"In the model: {place}\n    {span.text.strip()}")

    def _failing_rows(self, error: Exception) -> list[int]:
        """The lines of the generated module that were running, from the outermost."""
        rows, step = [], error.__traceback__
        while step:
            if step.tb_frame.f_code.co_filename == self.file:
                rows.append(step.tb_lineno)
            step = step.tb_next
        return rows

    def _origin(self, rows: list[int]) -> Span | None:
        """The model's line behind the last of these generated lines that has one."""
        origins = {origin[0]: origin[1:] for origin in self.compiled.origins}
        for row in reversed(rows):
            if row in origins:
                file, line, column = origins[row]
                return Span(file, line, column, linecache.getline(file, line).rstrip("\n"))
        return None


@dataclass
class Dispatcher:
    """Writes the function that is shown at the top of this file."""

    name: str
    signature: inspect.Signature
    described: Sequence[str]  # the parameters that decide the version
    hidden: Sequence[Any]  # passed before the caller's arguments, such as a bound method
    select: Callable[..., Version]
    change_mode: Callable[[OtherMode], Callable[..., Any]]  # gives the function to call instead

    def write(self, latest: Version | None = None, key: Sequence[Any] = ()) -> Callable[..., Any]:
        """`key` describes the calls that `latest` is for."""
        params, fits = list(self.signature.parameters.values()), Conditions()
        hidden = [fits.bind(value) for value in self.hidden]
        described = [*hidden, *self.described]
        for k, (name, description) in enumerate(zip(described, key)):
            if latest and k in latest.tests:
                fits.require(f"{fits.bind(latest)}.tests[{k}]({name})")
            else:
                fits.require_description(name, description)
        fits.require(f"{fits.bind(latest)}.still_valid()" if latest else "False")
        bare = [p.replace(annotation=p.empty, default=p.empty) for p in params]
        passed = [_FORMS.get(p.kind, "{0}").format(p.name) for p in params]
        text = _TEMPLATE.format(
            name=self.name,
            signature=inspect.Signature(bare),
            latest=fits.bind(latest),
            fits=fits,
            select=fits.bind(self.select),
            described=", ".join(described),
            passed=", ".join(hidden + passed),
            own=", ".join(passed),
            other_mode=fits.bind(OtherMode),
            change_mode=fits.bind(self.change_mode),
            exception=fits.bind(Exception),
        )
        function = fits.define(self.name, text)
        given = [p for p in params if p.default is not p.empty]
        function.__defaults__ = tuple(p.default for p in given if p.kind is not p.KEYWORD_ONLY)
        function.__kwdefaults__ = {p.name: p.default for p in given if p.kind is p.KEYWORD_ONLY}
        return function
