"""Step through a derivative at one point, in the terminal or as a page."""

from __future__ import annotations

import argparse
import contextlib
import gc
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from s2s.calling.options import MODES, STYLES, VIEWS
from s2s.cli.model import add_model_arguments, evaluate_arguments, select
from s2s.cli.output import check_writable, write_text
from s2s.errors import UsageError
from s2s.teach.explanation import walk_for

if TYPE_CHECKING:
    from s2s.driver.ahead.generate import Target
    from s2s.environment.standin import StandinWorld
    from s2s.teach.lesson import Lesson


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    point = "the arguments, as in a call: 3,5; give it again for another point"
    add("--at", required=True, action="append", metavar="ARGS", help=point)
    add("--mode", choices=MODES, default="reverse", help="default: reverse")
    add("--style", choices=STYLES, default="push", help="of the reverse sweep (default: push)")
    add("--show", default=",".join(VIEWS), metavar="VIEW,...", help=f"any of {', '.join(VIEWS)}")
    trip = "hold this trip in the page, however long the loop"
    add("--trip", type=int, action="append", default=[], metavar="N", help=trip)
    where = parser.add_mutually_exclusive_group().add_argument
    where("-o", "--output", type=Path, metavar="page.html", help="write the page instead of text")
    where("--serve", action="store_true", help="serve the page here, with numbers to edit")
    add("--force", action="store_true", help="overwrite a file that s2s did not write")


def lesson_at(target: Target, world: StandinWorld, point: str, trips: Sequence[int] = ()) -> Lesson:
    """Run a function at the point that `--at` gives. Call it while `working`."""
    from s2s.teach.lesson import prepare_lesson

    target = replace(target, example=evaluate_arguments(point, "--at"))
    if str(world.root) not in sys.path[:1]:
        sys.path.insert(0, str(world.root))  # the generated code reads other data from its module
    with contextlib.redirect_stdout(sys.stderr):  # what the function prints is no part of the view
        lesson = prepare_lesson(target, world, trips)
    for name in sorted(lesson.imports & world.standins()):
        print(f"warning: `{name}` was imported, to read its data", file=sys.stderr)
    return lesson


def deliver(text: str, options: argparse.Namespace, world: StandinWorld) -> None:
    if options.output:
        check_writable(options.output, [Path(name) for name in world.files], options.force)
        write_text(options.output, text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


@contextlib.contextmanager
def _never_collected() -> Iterator[None]:
    """A tape lives until the command ends, so no collection need visit it, not even the last."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def serve(target: Target, lessons: list[Lesson], walk: str, command: str) -> None:
    from s2s.teach.server import Classroom, Server

    with Server(Classroom(target, lessons, walk, command)) as server:
        print(server.url, flush=True)
        print("Open that address in a browser. Press Ctrl+C to stop.", file=sys.stderr)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


def run(options: argparse.Namespace) -> int:
    from s2s.teach.lesson import working
    from s2s.teach.page import page
    from s2s.teach.page_data import page_data
    from s2s.teach.text import text

    views = [name.strip() for name in options.show.split(",")]
    for name in views:
        if name not in VIEWS:
            raise UsageError(f"cannot show {name!r}; choose from {', '.join(VIEWS)}")
    world, (target,) = select(options, single=True)
    walk = walk_for(options.mode, options.style)
    brief = options.owns_process and not options.serve
    with working(), _never_collected() if brief else contextlib.nullcontext():
        lessons = [lesson_at(target, world, point, options.trip) for point in options.at]
        if options.serve:
            serve(target, lessons, walk, options.typed)
        elif options.output:
            points = [page_data(lesson, walk) for lesson in lessons]
            deliver(page(points, walk, options.typed), options, world)
        else:
            deliver("\n".join(text(lesson, walk, views) for lesson in lessons), options, world)
    return 0
