"""Step through a derivative at one point, in the terminal or as a page."""

from __future__ import annotations

import argparse
import contextlib
import gc
import sys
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
    add("--at", required=True, metavar="ARGS", help="the arguments, as in a call: 3,5")
    add("--mode", choices=MODES, default="reverse", help="default: reverse")
    add("--style", choices=STYLES, default="push", help="of the reverse sweep (default: push)")
    add("--show", default=",".join(VIEWS), metavar="VIEW,...", help=f"any of {', '.join(VIEWS)}")
    add("-o", "--output", type=Path, metavar="page.html", help="write the page instead of text")
    add("--force", action="store_true", help="overwrite a file that s2s did not write")


def lesson_at(target: Target, world: StandinWorld, point: str) -> Lesson:
    """Run a function at the point that `--at` gives. Call it while `working`."""
    from s2s.teach.lesson import prepare_lesson

    target.example = evaluate_arguments(point, "--at")
    sys.path.insert(0, str(world.root))  # the generated code reads other data from its module
    with contextlib.redirect_stdout(sys.stderr):  # what the function prints is no part of the view
        lesson = prepare_lesson(target, world)
    gc.freeze()  # the tape lives until the command ends, so no collection need visit it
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


def run(options: argparse.Namespace) -> int:
    from s2s.teach.lesson import working
    from s2s.teach.page import page
    from s2s.teach.text import text

    views = [name.strip() for name in options.show.split(",")]
    for name in views:
        if name not in VIEWS:
            raise UsageError(f"cannot show {name!r}; choose from {', '.join(VIEWS)}")
    world, (target,) = select(options, single=True)
    walk = walk_for(options.mode, options.style)
    with working():
        lesson = lesson_at(target, world, options.at)
        deliver(page(lesson, walk) if options.output else text(lesson, walk, views), options, world)
    return 0
