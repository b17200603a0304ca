"""Lessons as one HTML page that needs nothing else. The scripts in `templates/` step through it."""

from __future__ import annotations

import json
from html import escape
from string import Template
from typing import Any

from s2s.teach.glossary import TERMS
from s2s.templates import template
from s2s.version import MARK

STYLES = ("page_graph.css", "page.css", "page_views.css")
# They share one scope, and only the last runs anything as it loads.
SCRIPTS = (
    *("page_elements.js", "page_state.js", "page_listings.js", "page_graph.js", "page_fit.js"),
    *("page_card.js", "page_arrays.js", "page_entries.js", "page_tape.js", "page_matrices.js"),
    *("page_views.js", "page_inputs.js", "page.js"),
)


def as_json(data: Any) -> str:
    """JSON that is safe inside a `script` element."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c").encode(errors="backslashreplace").decode()


def page(points: list[dict[str, Any]], walk: str, command: str) -> str:
    """Each of the `points` comes from `page_data`. `walk` is the one that the page opens with."""
    data = {"points": points, "walk": walk, "terms": TERMS}
    return Template(template("page.html")).substitute(
        mark=MARK,
        title=escape(points[0]["title"]),
        command=escape(command).encode(errors="backslashreplace").decode(),
        style="".join(map(template, STYLES)),
        graph=points[0]["scenes"]["all"]["svg"],
        data=as_json(data),
        script='"use strict";\n\n' + "\n".join(map(template, SCRIPTS)),
    )
