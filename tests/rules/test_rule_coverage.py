"""Every rule has a row of samples, and so has every argument that it accepts."""

import contextlib
import inspect
from collections import defaultdict

import pytest
from harness import specialised
from sampling import tables
from writing_models import written

from s2s.ir.types import Known
from s2s.passes.specialise.python import calls
from s2s.rules.catalogue import entries
from s2s.rules.registry import DEFINITIONS, PRIMITIVES


@pytest.fixture(scope="module")
def rows():
    return [row for table in tables().values() for row in table]


def test_every_rule_has_a_sample(rows):
    sampled = {Known(row.function) for row in rows}
    missing = [
        f"{entry.namespace}.{entry.name}"
        for entry in entries()
        if not all(Known(function) in sampled for function in entry.functions)
    ]
    assert missing == []


def _rules_of(function):
    """The code of each of the function's rules, with the arguments that it accepts."""
    if (prim := PRIMITIVES.get(Known(function))) and prim.signature and prim.wrt:
        yield getattr(prim.rule or prim.tangent, "__code__", prim), prim.signature
    if definition := DEFINITIONS.get(Known(function)):
        yield definition.__code__, inspect.signature(definition)


def _calls_in(row):
    """The calls that a row makes. Each is a function and the keywords of its arguments, with
    None for one that is passed by position. Only the compiler can see into a row's `caller`."""
    if row.caller is None or row.passed_from is not None:
        return [(row.function, [None] * len(row.args[row.passed_from :]) + list(row.keywords))]
    found, call_known = [], calls.call_known

    def record(s, function, args, names):
        if not s.frame.library:
            found.append((function, names))
        return call_known(s, function, args, names)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calls, "call_known", record)
        specialised(written(row).model, row.arguments(), active=True)
    return found


def _unsampled(accepted, rows):
    """Take from the parameters of each rule those that one of the rows passes."""
    for row in sorted(rows, key=lambda row: bool(row.caller and row.passed_from is None)):
        if not any(accepted[rule] for rule, _ in _rules_of(row.function)):
            continue
        for function, names in _calls_in(row):
            args, keywords = [None] * names.count(None), dict.fromkeys(filter(None, names))
            for rule, signature in _rules_of(function):
                with contextlib.suppress(TypeError):
                    accepted[rule] -= set(signature.bind(*args, **keywords).arguments)
    return accepted


@pytest.mark.slow
def test_every_argument_has_a_sample(rows):
    """If not, add a row that passes it, or take it out of the rule so that it is refused."""
    accepted, names = defaultdict(set), {}
    for entry in entries():
        for rule, signature in (r for f in entry.functions for r in _rules_of(f)):
            accepted[rule] |= set(signature.parameters)
            names.setdefault(rule, f"{entry.namespace}.{entry.name}")
    left = _unsampled(accepted, rows)
    missing = [f"{names[rule]}: {', '.join(sorted(left[rule]))}" for rule in names if left[rule]]
    assert not missing, "\n".join(missing)
