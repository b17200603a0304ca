"""Imports run one way: a part of s2s may import itself, and the parts before it."""

import ast
import graphlib
from pathlib import Path

import s2s

ROOT = Path(s2s.__file__).parent

PASSES = [
    *("__init__", "analysis", "optimise"),
    *(
        "specialise.engine",
        "specialise.numpy",
        "specialise.python",
        "specialise.pandas",
        "specialise",
    ),
    *(
        "user_rules",
        "differentiate",
        "batch",
        "entry",
        "memory",
        "polish",
        "nested",
        "handlers",
        "pipeline",
    ),
]
# A module belongs to the longest name here that is its own, or that of a package around it.
LAYERS = [
    *("version", "errors", "templates", "helpers", "ir", "frontend", "environment", "calling"),
    *("api", "rules", "prelude", *(f"passes.{name}" for name in PASSES)),
    *("emit", "backends", "driver", "teach", "__init__", "cli", "__main__"),
]
# The one way back: a derivative loads the compiler when it finds nothing in the cache.
DEFERRED = {("calling.compiler", "driver.__init__")}
# Each foreign library, and the only packages that may import it.
EDGES = {"libcst": {"frontend"}, "black": {"emit"}, "numba": {"backends", "helpers", "calling"}}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def layer_of(module):
    layers = {name: k for k, name in enumerate(LAYERS)}
    around = [name for name in layers if f"{module}.".startswith(f"{name}.")]
    assert around, f"give s2s.{module} a place in LAYERS"
    return layers[max(around, key=len)]


def own_module(dotted):
    """The module of s2s that defines a name such as `s2s.ir.nodes.Op`."""
    path = ROOT
    for part in dotted.split(".")[1:]:
        if (path / f"{part}.py").is_file():
            return name_of(path / f"{part}.py")
        if (path / part).is_dir():
            path /= part
    return name_of(path / "__init__.py")


def is_for_annotations(node):
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def imports(annotations=True):
    """For each imported name: the importing module, the name, and whether it is at top level.

    `annotations` takes in those under `if TYPE_CHECKING`, which never run.
    """
    for path in sorted(ROOT.rglob("*.py")):
        tree = ast.parse(path.read_bytes())
        if not annotations:
            tree.body = [node for node in tree.body if not is_for_annotations(node)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield name_of(path), prefix + alias.name, node in tree.body


def test_imports_run_one_way():
    own = {(by, own_module(name), top) for by, name, top in imports() if name.startswith("s2s.")}
    backward = {(by, module, top) for by, module, top in own if layer_of(module) > layer_of(by)}
    assert backward == {(by, module, False) for by, module in DEFERRED}


def test_no_modules_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter()
    for by, name, _ in imports(annotations=False):
        if name.startswith("s2s.") and (by, own_module(name)) not in DEFERRED:
            order.add(by, own_module(name))
    order.prepare()  # it raises CycleError, with the circle


def test_foreign_libraries_stay_at_the_edge():
    pairs = {(name.partition(".")[0], by.partition(".")[0]) for by, name, _ in imports()}
    assert not {(name, by) for name, by in pairs if name in EDGES and by not in EDGES[name]}


def test_few_modules_lie_loose():
    assert len(list(ROOT.glob("*.py"))) <= 4
