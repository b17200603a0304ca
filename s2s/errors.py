"""Places in the user's source, and the error that points at one."""

from __future__ import annotations

from typing import NamedTuple

_WIDTH = 160  # of the part of a long line that an error shows
_LEAD_IN = 60  # how much of that comes before the caret


class Span(NamedTuple):
    """Where an operation came from. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    text: str  # the whole source line
    statement: str = ""  # the enclosing statement on one line, or its header if it has a body
    end: tuple[int, int] | None = None  # the line and column just after it, if they are known
    caller: Call | None = None  # in an installed library: the call that led here

    def calls(self) -> list[Span]:
        """The user's own line, then each call on the way to this place, and last the place."""
        return [*self.caller.span.calls(), self] if self.caller else [self]


class Call(NamedTuple):
    """A call into an installed library."""

    span: Span
    advice: str  # if it is the user's own call: what to do should the library be refused


class CompileError(Exception):
    """s2s cannot give the right derivative, and says where and why."""


class OtherMode(Exception):
    """A Jacobian has no code for the mode that a call needs. It names the mode to compile."""


class PerformanceWarning(UserWarning):
    """A derivative is right, but its time goes into code that is not compiled."""


class ZeroDerivativeWarning(UserWarning):
    """The result follows an argument through comparisons, which the derivative cannot show."""


class Obstacle(NamedTuple):
    """Something in the model that keeps a loop or an operation out of machine code."""

    span: Span
    what: str  # such as "`fft`" or "the statement"
    cause: str  # words that follow "since"
    advice: str
    scope: Span  # the loop, function or operation that runs as Python on its account

    @property
    def note(self) -> str:
        """For a comment in the module."""
        return f"Not compiled: {self.what} on line {self.span.line}, since {self.cause}"

    @property
    def complaint(self) -> str:
        """For a warning that has given the place."""
        return f"{self.what} keeps it from machine code, since {self.cause}. {self.advice}"


class UsageError(ValueError):
    """An option names something that does not exist, or makes no sense."""


def _excerpt(span: Span) -> list[str]:
    """The source line, cut down if it is very long, above a caret."""
    code = span.text.strip()
    indent = len(span.text) - len(span.text.lstrip())
    offset = max(span.column - 1 - indent, 0)
    start = max(offset - _LEAD_IN, 0) if len(code) > _WIDTH else 0
    return [f"    {code[start : start + _WIDTH]}", f"    {' ' * (offset - start)}^"]


def _place(span: Span) -> str:
    return f"{span.file}:{span.line}:{span.column}"


def located(span: Span | None, cause: str, advice: str = "") -> str:
    """The text of a refusal: position, cause, the source line with a caret, and a way out.

    It begins at the user's own line. If the cause lies in a library, the calls to there follow.
    """
    if span is None:
        return f"{cause}\n{advice}" if advice else cause
    first, *inner = span.calls()
    lines = [f"{_place(first)}: {cause}", *_excerpt(first)]
    for step in inner:
        lines += [f"  which reaches {_place(step)}", *_excerpt(step)[: 1 + (step is span)]]
    outer = inner[0].caller.advice if inner and inner[0].caller else ""
    # One rule is enough, and that for the function which the user calls is sure to be used.
    own = "" if "@s2s.vjp_rule" in advice and "@s2s.vjp_rule" in outer else advice
    return "\n".join(filter(None, [*lines, own, outer]))


def refusal(span: Span | None, cause: str, advice: str = "") -> CompileError:
    return CompileError(located(span, cause, advice))
