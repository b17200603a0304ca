"""Draw a function's expression graph, with the one-step partial on each edge."""

from __future__ import annotations

import argparse
from pathlib import Path

from s2s.cli.explain import deliver, lesson_at
from s2s.cli.model import add_model_arguments, select
from s2s.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("--at", metavar="ARGS", help="show values and adjoints at these arguments: 3,5")
    add("-o", "--output", type=Path, metavar="FILE", help=".svg or .dot (default: print the DOT)")
    add("--force", action="store_true", help="overwrite a file that s2s did not write")


def run(options: argparse.Namespace) -> int:
    from s2s.teach.lesson import working
    from s2s.teach.picture import dot, picture
    from s2s.teach.scenes import Scene
    from s2s.teach.svg import svg
    from s2s.teach.symbolic import symbolic_tape
    from s2s.teach.view import View

    suffix = options.output.suffix.lower() if options.output else ".dot"
    if suffix not in (".svg", ".dot", ".gv"):
        raise UsageError(f"cannot write {options.output}; name a .svg or a .dot file")
    world, (target,) = select(options, single=True)
    with working():
        if options.at is None:
            view = View(*symbolic_tape(target, world))
            drawn = picture(view, Scene(view.tape))
        else:
            lesson = lesson_at(target, world, options.at)
            drawn = picture(lesson.view, lesson.whole, lesson.reverse[0])
    deliver(svg(drawn) if suffix == ".svg" else dot(drawn), options, world)
    return 0
