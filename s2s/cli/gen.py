"""Write a module of derivatives."""

from __future__ import annotations

import argparse
from pathlib import Path

from s2s.backends import BACKENDS
from s2s.cli.model import add_model_arguments, evaluate_arguments, select
from s2s.cli.output import check_writable, write_text
from s2s.cli.terminal import progress, show_code, show_problem
from s2s.errors import UsageError
from s2s.options import JACOBIAN_MODES, KINDS, STYLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="where to write (default: standard output)",
    )
    add(
        "--emit",
        default="value_and_grad,grad",
        metavar="KIND,...",
        help=f"any of {', '.join(KINDS)}",
    )
    add("--backend", choices=BACKENDS, help="default: the decorator's choice, or numpy")
    add("--style", choices=STYLES, default="push", help="how adjoints are summed (default: push)")
    add(
        "--mode",
        choices=JACOBIAN_MODES,
        default="auto",
        help="of a Jacobian (default: by the sizes)",
    )
    add("--sparse", action="store_true", help="return Jacobians and Hessians as sparse arrays")
    add("--plain", action="store_true", help="no optimisation: every step of the chain rule")
    add("--checkpoint", action="store_true", help="keep O(sqrt n) states of an n-step loop")
    add("--example", metavar="ARGS", help="specialise on the types of these arguments")
    add("--check", action="store_true", help="write nothing; exit 1 if the output file is stale")
    add("--force", action="store_true", help="overwrite a file that s2s did not write")


def run(options: argparse.Namespace) -> int:
    from s2s.emit.module import formatted
    from s2s.generic.generate import generate

    kinds = list(dict.fromkeys(kind.strip() for kind in options.emit.split(",")))
    for kind in kinds:
        if kind not in KINDS:
            raise UsageError(f"cannot emit {kind!r}; choose from {', '.join(KINDS)}")
    if options.check and not options.output:
        raise UsageError("--check needs -o, the file to check")
    world, targets = select(options)
    for target in targets if options.example is not None else ():
        target.example = evaluate_arguments(options.example, "--example")
    for target in targets:
        target.mode, target.sparse = options.mode, options.sparse
        target.checkpoint = options.checkpoint
    chosen = ((world.definitions[target.name].options or {}).get("backend") for target in targets)
    backend = options.backend or next(filter(None, chosen), "numpy")
    with progress(f"Compiling {options.model}"):
        found = generate(targets, world, kinds, backend, not options.plain, options.style)
        text = formatted(found.module.text)
    warnings = [
        f"this raises NotImplementedError if it is reached:\n{m}" for m in found.conditional
    ]
    for name in sorted(found.module.linker.imported_models & world.standins()):
        warnings.append(f"the output imports `{name}`, to read its data")
    for warning in warnings:
        show_problem(f"warning: {warning}", "yellow")
    if options.check:
        current = options.output.is_file() and options.output.read_bytes().replace(b"\r\n", b"\n")
        if current != text.encode():
            show_problem(f"{options.output} is stale; run this command without --check")
        return int(current != text.encode())
    if options.output:
        check_writable(options.output, [Path(name) for name in world.files], options.force)
        write_text(options.output, text)
    else:
        show_code(text)
    return 0
