"""Cuts a failing program down, for as long as it fails in the same way."""

import ast
import traceback

from judge import Refused, judge
from oracle import Unsuitable


def symptom(error):
    """What two failures with one cause usually share."""
    if error is None:
        return None
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    lines = [frame.lineno for frame in frames if frame.name.startswith("compare")]
    return type(error), lines, str(error)[:20] if not isinstance(error, Refused) else ""


def _lists(tree):
    for node in ast.walk(tree):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(getattr(node, name, None), list):
                yield getattr(node, name)


def _fewer_statements(tree):
    for body in _lists(tree):
        for k in reversed(range(len(body))):
            old = list(body)
            suites = [getattr(old[k], name, None) for name in ("body", "orelse")]
            for replacement in [[], *filter(None, suites)]:
                body[k : k + 1] = replacement
                if (yield):
                    break
                body[:] = old


def _smaller_expressions(node):
    for name, old in ast.iter_fields(node):
        holder, keys = (old, range(len(old))) if isinstance(old, list) else (vars(node), [name])
        for key in keys:
            while isinstance(holder[key], ast.expr) and (yield from _replace(holder, key)):
                pass
            if isinstance(holder[key], ast.AST):
                yield from _smaller_expressions(holder[key])


def _replace(holder, key):
    old = holder[key]
    if isinstance(old, ast.Attribute):
        return False
    parts = [part for part in ast.iter_child_nodes(old) if isinstance(part, ast.expr)]
    parts = [part for part in parts if part is not getattr(old, "func", None)]
    for part in [*parts, ast.Name("x"), ast.Name("u")] if parts else ():
        holder[key] = part
        if (yield):
            return True
    holder[key] = old
    return False


def shrink(program, seed, variant, judge=judge):
    def outcome(text):
        try:
            return symptom(judge(text, seed, [variant])[variant])
        except (Unsuitable, SyntaxError, AttributeError, NameError):
            return None

    tree, wanted = ast.parse(program), outcome(program)
    for make in (_fewer_statements, _fewer_statements, _smaller_expressions, _fewer_statements):
        edits, kept = make(tree), None
        try:
            while True:
                edits.send(kept)
                kept = outcome(ast.unparse(tree)) == wanted
        except StopIteration:
            pass
    return ast.unparse(tree)
