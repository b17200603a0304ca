"""Write a module of derivatives."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from s2s.calling.options import BACKENDS, CHOICES, JACOBIAN_MODES, KINDS, STYLES
from s2s.cli.model import add_model_arguments, evaluate_arguments, select
from s2s.cli.output import check_writable, write_text
from s2s.cli.terminal import progress, show_code, show_note, show_problem, show_warning
from s2s.errors import UsageError, located

if TYPE_CHECKING:
    from s2s.driver.ahead.generate import Generated, Target
    from s2s.emit.module import Module
    from s2s.environment.standin import StandinWorld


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
    from s2s.driver.ahead.generate import generate
    from s2s.emit.module import formatted

    kinds = _kinds(options.emit)
    if options.check and not options.output:
        raise UsageError("--check needs -o, the file to check")
    world, targets = select(options)
    for target in targets:
        target.mode, target.sparse = options.mode, options.sparse
        target.checkpoint = options.checkpoint
        if options.example is not None:
            target.example = evaluate_arguments(options.example, "--example")
    backend = options.backend or _declared_backend(world, targets)
    with progress(f"Compiling {options.model}"):
        generated = generate(targets, world, kinds, backend, not options.plain, options.style)
        text = formatted(generated.module.text)
    _warn(generated, world)
    if backend == "numba":
        _report_kernels(generated.module)
    if generated.tests_for_views and options.example is None:
        show_warning("the output allows for arrays of any rank; --example makes it much shorter")
    if options.check:
        return _check(options.output, text)
    if options.output:
        check_writable(options.output, [Path(name) for name in world.files], options.force)
        write_text(options.output, text)
    else:
        show_code(text)
    return 0


def _kinds(text: str) -> list[str]:
    kinds = list(dict.fromkeys(kind.strip() for kind in text.split(",")))
    for kind in kinds:
        if kind not in KINDS:
            raise UsageError(f"cannot emit {kind!r}; choose from {', '.join(KINDS)}")
    return kinds


def _declared_backend(world: StandinWorld, targets: list[Target]) -> str:
    """The first back end that a target's decorator names."""
    for target in targets:
        backend = world.definitions[target.name].option("backend")
        if backend in BACKENDS:
            return str(backend)
        if backend not in (None, "auto"):
            choices = ", ".join(CHOICES)
            raise UsageError(f"the decorator of `{target.name}` must name one of {choices}")
    return "numpy"


def _warn(generated: Generated, world: StandinWorld) -> None:
    for message in generated.conditional:
        show_warning(f"this raises NotImplementedError if it is reached:\n{message}")
    for message in generated.doubts:
        show_warning(message)
    for name in sorted(generated.module.linker.imported_models & world.standins()):
        show_warning(f"the output imports `{name}`, to read its data")


def _report_kernels(module: Module) -> None:
    """Say which calls run as machine code, since the types of the arguments may be guesses."""
    advice = "If you will pass other arguments, show them with --example."
    if module.compiled_for:
        show_note("\n    ".join(["compiled for:", *module.compiled_for]) + f"\n{advice}")
    elif module.obstacles:
        show_warning("nothing is compiled; --example may help, by giving the types of arguments")
    else:
        show_note("nothing is compiled, since it is as quick in Python")
    for obstacle in {obstacle.note: obstacle for obstacle in module.obstacles}.values():
        cause = f"{obstacle.what} is not compiled, since {obstacle.cause}"
        show_warning(located(obstacle.span, cause, obstacle.advice))


def _check(path: Path, text: str) -> int:
    """The exit status of `--check`. Git may have changed the line endings."""
    if path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == text.encode():
        return 0
    show_problem(f"{path} is stale; run this command without --check")
    return 1
