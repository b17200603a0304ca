"""The `s2s` command. Exit status: 0 done, 1 refused or a check failed, 2 wrong usage."""

from __future__ import annotations

import argparse
import gc
import shlex
import sys
from collections.abc import Sequence

from s2s.cli import check, explain, gen, graph, ir, rules
from s2s.cli.terminal import show_problem
from s2s.errors import CompileError, UsageError
from s2s.version import __version__

# Each has `add_arguments(parser)`, `run(options) -> int` and a docstring, and imports little.
COMMANDS = {
    "gen": gen,
    "ir": ir,
    "explain": explain,
    "graph": graph,
    "rules": rules,
    "check": check,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="s2s", description="Write the derivatives of Python and NumPy functions as Python."
    )
    parser.add_argument("--version", action="version", version=f"s2s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    options = parser.parse_args(arguments)
    options.typed = shlex.join(["s2s", *(sys.argv[1:] if arguments is None else arguments)])
    options.owns_process = arguments is None
    if options.owns_process:
        gc.set_threshold(100_000)  # compiling makes many objects and little garbage
    try:
        return int(COMMANDS[options.command].run(options))
    except CompileError as error:
        show_problem(str(error))
        return 1
    except UsageError as error:
        show_problem(f"s2s: {error}")
        return 2
