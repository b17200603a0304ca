"""`s2s.explain`. It imports the compiler only when it is called."""

from __future__ import annotations

import inspect
import sys
from types import FunctionType
from typing import TYPE_CHECKING, Any

from s2s.calling.options import MODES, STYLES, VIEWS
from s2s.errors import UsageError

if TYPE_CHECKING:
    from s2s.environment.signatures import Wrt
    from s2s.teach.lesson import Lesson

FRAME_HEIGHT = 720


def walk_for(mode: str, style: str) -> str:
    if mode not in MODES or style not in STYLES:
        raise UsageError(f"mode is one of {', '.join(MODES)}, and style of {', '.join(STYLES)}")
    return style if mode == "reverse" else mode


class Explanation:
    """`str` gives the text, and `html()` the page. A notebook shows the page."""

    def __init__(self, lesson: Lesson, walk: str, call: str) -> None:
        """`call` is the call of `s2s.explain` that made it."""
        self._lesson, self._walk, self._call = lesson, walk, call

    def __str__(self) -> str:
        from s2s.teach.lesson import working
        from s2s.teach.text import text

        with working():
            return text(self._lesson, self._walk, VIEWS)

    def __repr__(self) -> str:
        return f"<s2s explanation of {self._lesson.model.request.name}>"

    def html(self) -> str:
        from s2s.teach.lesson import working
        from s2s.teach.page import page
        from s2s.teach.page_data import page_data

        with working():
            return page([page_data(self._lesson, self._walk)], self._walk, self._call)

    def _repr_html_(self) -> str:
        """The page in a frame, so that its styles and keys stay apart from the notebook's."""
        import html

        from s2s.teach.svg import NoLayout

        try:
            document = html.escape(self.html())
        except NoLayout as missing:
            return f"<pre>{html.escape(str(self))}\n{html.escape(str(missing))}</pre>"
        style = f"width: 100%; height: {FRAME_HEIGHT}px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{document}"></iframe>'


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _call_text(name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    from s2s.teach.notation import source_of

    named = (f"{key}={source_of(value)}" for key, value in keywords.items())
    return f"s2s.explain({', '.join([name, *map(source_of, args), *named])})"


def explain(
    f: Any,
    /,
    *args: Any,
    wrt: Wrt | None = None,
    mode: str = "reverse",
    style: str = "push",
    **kwargs: Any,
) -> Explanation:
    """Show how the derivative of `f(*args, **kwargs)` is computed, step by step.

    It prints text, except in a notebook, which shows the result as a page. Without `wrt`, the
    derivative is for every required parameter that is used as a real number.
    """
    from s2s.driver.ahead.generate import Target
    from s2s.environment.observe import World
    from s2s.teach.lesson import prepare_lesson, working

    walk = walk_for(mode, style)
    function = f if isinstance(f, FunctionType) else inspect.unwrap(f)
    if not isinstance(function, FunctionType):
        raise TypeError(f"s2s.explain needs a `def` or a `lambda`, not {type(f).__name__}")
    with working():
        lesson = prepare_lesson(Target(function, wrt, example=(args, kwargs)), World())
    options = {"wrt": (wrt, None), "mode": (mode, "reverse"), "style": (style, "push")}
    changed = {name: given for name, (given, default) in options.items() if given != default}
    found = Explanation(lesson, walk, _call_text(function.__name__, args, changed | kwargs))
    if not _in_notebook():
        print(found, end="")
    return found
