"""Print a function's intermediate representation."""

from __future__ import annotations

import argparse

from s2s.calling.options import STAGES
from s2s.cli.model import add_model_arguments, select


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--after", choices=STAGES, default="specialise", help="the pass (default: specialise)"
    )
    parser.add_argument("--types", action="store_true", help="show what is known of each value")


def run(options: argparse.Namespace) -> int:
    from s2s.driver.ahead.generate import prepare
    from s2s.frontend.limits import deep_recursion
    from s2s.frontend.lower import lower
    from s2s.ir.nodes import Function
    from s2s.ir.printer import show
    from s2s.passes.pipeline import NotScalar

    world, targets = select(options)

    def observe(stage: str, function: Function) -> None:
        if stage == options.after:
            print(show(function, options.types))

    with deep_recursion():
        for target in targets:
            observe("lower", lower(target.declared))
            if options.after == "lower":
                continue
            try:
                pipeline, primal = prepare(target, "value_and_grad", world, True)
            except NotScalar:
                pipeline, primal = prepare(target, "vjp", world, True)
            observe("specialise", primal)
            if options.after != "specialise":
                pipeline.observers.append(observe)
                pipeline.finish(pipeline.differentiate(primal))
    return 0
