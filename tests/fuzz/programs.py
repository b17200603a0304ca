"""Writes random programs from the forms in `grammar` or `array_grammar`."""

import re
import textwrap
from dataclasses import dataclass, field, replace
from functools import cache

import array_grammar
import dtype_grammar
import grammar

PLACEHOLDER = re.compile(r"\{([+#]?\w+)\}")
PARAMETERS = {"x": "s", "y": "s", "u": "v", "w": "v", "A": "m", "n": "i", "xs": "l", "ps": "d"}
ARRAY_PARAMETERS = {"x": "s", "u": "v", "w": "v", "A": "m", "B": "m", "G": "g"}
ARRAY_PARAMETERS |= {"picks": "x", "n": "i"}
# Usage alone cannot tell these from arrays.
ANNOTATIONS = {"xs": ": list[float]", "ps": ": dict[str, np.ndarray]"}


@dataclass
class Scope:
    """What may be written at one place."""

    variables: dict  # the kind of each name
    returns: str
    calls: dict = field(default_factory=dict)  # forms that call a function, by the result's kind
    exits: tuple = ()
    depth: int = 0

    def nested(self, **changes):
        inner = replace(self, variables=dict(self.variables), calls=dict(self.calls))
        return replace(inner, **changes)

    def named(self, kind):
        return [name for name, own in self.variables.items() if own == kind]


@cache
def needs(form):
    """The kinds of variable that a form mentions."""
    return {key[0] for key in PLACEHOLDER.findall(form) if re.fullmatch(r"[a-z]\d?", key)}


class Writer:
    """`rng` makes every choice, so Hypothesis can stand in for it."""

    grammar = grammar
    closures = 5  # per cent of statements

    def __init__(self, rng):
        self.rng = rng
        self.used = {*PARAMETERS}
        self.statements_left = rng.randint(2, 12)
        # Each program leaves some features out, so that the others meet more often.
        self.simple = [
            self.grammar.DECLARATIONS,
            self.grammar.ASSIGNMENTS,
            self.grammar.ASSIGNMENTS,
        ]
        self.simple += [self.grammar.WRITES] * rng.randint(0, 3)

    def chance(self, percent):
        return self.rng.randint(0, 99) >= 100 - percent

    def fresh(self):
        name = self.rng.choice(self.grammar.NAMES)
        while name in self.used:
            name += "1"
        self.used.add(name)
        return name

    def choose(self, forms, scope):
        present = set(scope.variables.values())
        return self.rng.choice([form for form in forms if needs(form) <= present])

    def expression(self, kind, scope, size):
        calls = scope.calls.get(kind)
        if size > 0 and calls and self.chance(30):
            forms = calls
        elif size > 0 and kind in self.grammar.EXPRESSIONS and self.chance(75):
            forms = self.grammar.EXPRESSIONS[kind]
        else:
            forms = self.grammar.LEAVES[kind]
        return self.line(self.choose(forms, scope), scope, {}, size - 1)

    def line(self, form, scope, same, size):
        declared = {}

        def fill(match):
            key = match[1]
            if key in same:
                return same[key]
            if key[0] in "+#":
                text = self.fresh()
                declared.update({text: key[1]} if key[0] == "+" else {})
            elif key.isupper():
                text = self.expression(scope.returns if key == "R" else key[0], scope, size)
            else:
                text = self.rng.choice(scope.named(key[0]))
            if key[-1].isdigit():
                same[key] = text
            return text

        text = PLACEHOLDER.sub(fill, form)
        scope.variables.update(declared)
        return text

    def expand(self, form, scope):
        """The lines of a statement. What a header declares is seen only in its own block."""
        same, lines, inner = {}, [], scope
        for row in form.split("\n"):
            code = row.lstrip()
            if code in ("{block}", "{loop}", "{tried}"):
                lines.append(textwrap.indent(self.block(code, inner), row[: -len(code)]))
                continue
            if row == code:
                inner = scope.nested() if row.endswith(":") else scope
            lines.append(self.line(row, inner, same, self.rng.randint(1, 2)))
        return "\n".join(lines)

    def block(self, role, scope):
        added = {"{loop}": self.grammar.LOOP_EXITS, "{tried}": self.grammar.FAILURES}.get(role, [])
        inner = scope.nested(exits=(*scope.exits, *added), depth=scope.depth + 1)
        count = self.rng.randint(1, 3) if self.statements_left > 0 else 1
        lines = [self.statement(inner) for _ in range(count)]
        if role == "{loop}" and self.chance(50):
            forms = [
                self.choose(self.grammar.WRITES, scope),
                self.choose(self.grammar.READINGS, scope),
            ]
            lines += [self.expand(form, scope) for form in self.rng.sample(forms, 2)]
        if role == "{tried}":
            failure = self.expand(self.choose(added, scope), scope)
            lines.insert(self.rng.randint(0, count), failure)
        return "\n".join(lines)

    def statement(self, scope):
        self.statements_left -= 1
        room = self.statements_left > 0 and scope.depth < 3
        if room and self.chance(35):
            forms = self.grammar.COMPOUNDS
        elif room and self.chance(self.closures):
            return self.function(scope, closure=True)
        elif scope.exits and self.chance(15):
            forms = scope.exits
        else:
            forms = self.rng.choice(self.simple)
        return self.expand(self.choose(forms, scope), scope)

    def function(self, outer, closure):
        """A helper or a closure, which the statements after it may call."""
        name, returns = self.fresh(), self.rng.choice("SSSVVT")
        kinds = "s" if closure else "sv" + self.rng.choice(["", "", "l", "m", "b"])
        params = {self.fresh(): kind for kind in kinds}
        call = f"{name}({', '.join(f'{{{kind.upper()}}}' for kind in kinds)}"
        visible = (outer.variables if closure else {}) | params
        scope = Scope(visible, returns, dict(outer.calls), depth=outer.depth + 1)
        lines = [f"nonlocal {', '.join(outer.variables)}"] if closure else []
        if not closure and self.chance(40):
            params[level := self.fresh()] = "i"
            lines.append(self.expand(f"if {level} <= 0:\n    return {{R}}", scope))
            target = "{+s}, {+v}" if returns == "T" else f"{{+{returns.lower()}}}"
            lines.append(self.statement(scope))
            lines.append(self.expand(f"{target} = {call}, {level} - 1)", scope))
            call += ", {I}"
        lines += [self.statement(scope) for _ in range(self.rng.randint(1, 2))]
        lines.append(self.expand("return {R}", scope))
        outer.calls[returns] = [*outer.calls.get(returns, []), f"{call})"]
        return definition(name, params, lines)

    def result(self, scope):
        """A return value that depends on most variables, so that few mistakes can hide."""
        totals = {"s": "{}", "l": "{0}[0] * {0}[-1]", "w": "{0}[0] @ {0}[-1]", "b": "np.sum({})"}
        totals |= {"v": "{} @ DATA", "m": "DATA @ {} @ DATA", "t": "{0}[0] * {0}[1][1]"}
        totals |= {"d": "{0}['p'] * {0}['q'][0]", "o": "{}.energy()", "i": "{}"}
        totals |= {"x": "{}[0]", "n": "{0}[0][0] * {0}[1][-1]", "f": "{}(0.5)", "p": "{}[1]"}
        terms = [totals[kind].format(n) for n, kind in scope.variables.items() if self.chance(75)]
        total = " + ".join(["{S}", *terms])
        form = {"S": total, "V": f"{{V}} * ({total})", "T": f"({total}), {{V}}"}[scope.returns]
        return self.expand(f"return {form}", scope)

    def program(self):
        extra = [name for name in ("y", "w", "A", "xs", "ps") if self.chance(25)]
        params = {name: PARAMETERS[name] for name in ["x", "u", *extra, "n"]}
        scope = Scope(dict(params), self.rng.choice("SSSSSSVT"))
        helpers = [self.function(scope, closure=False) for _ in range(2) if self.chance(20)]
        lines = [self.expand(self.choose(self.grammar.DECLARATIONS, scope), scope)]
        while self.statements_left > 0:
            lines.append(self.statement(scope))
        listed = [name + ANNOTATIONS.get(name, "") for name in params]
        return "\n\n\n".join([*helpers, definition("f", listed, [*lines, self.result(scope)])])


class ArrayWriter(Writer):
    """Writes short programs, since most of the time that one takes goes into compiling it."""

    grammar = array_grammar
    # How the result depends on a variable of each kind.
    totals = {"s": "{}", "v": "np.sin({}) @ u", "m": "u @ {} @ u[::-1]"}
    totals |= {"g": "np.sum(np.sin({}))", "h": "np.sum({} ** 2)"}
    closures = 0

    def __init__(self, rng):
        super().__init__(rng)
        self.used |= {*ARRAY_PARAMETERS}
        self.statements_left = rng.randint(1, 4)

    def block(self, role, scope):
        exits = self.grammar.LOOP_EXITS if role == "{loop}" else []
        inner = scope.nested(exits=(*scope.exits, *exits), depth=scope.depth + 1)
        lines = [self.statement(inner) for _ in range(self.rng.randint(1, 2))]
        if role == "{loop}" and self.chance(25):
            lines.append(self.expand(self.choose(self.grammar.READINGS, scope), scope))
        return "\n".join(lines)

    def opening(self, scope):
        return []

    def program(self):
        chances = {"w": 25, "A": 60, "B": 20, "G": 25, "picks": 25}
        extra = [name for name, percent in chances.items() if self.chance(percent)]
        params = {name: ARRAY_PARAMETERS[name] for name in ["x", "u", *extra, "n"]}
        scope = Scope(dict(params), "S")
        lines = self.opening(scope)
        while self.statements_left > 0:
            lines.append(self.statement(scope))
        # The result depends on every variable that the program has mentioned.
        words = set(re.findall(r"\w+", " ".join([*lines, "u"])))
        totals = self.totals
        terms = [
            totals[k].format(n) for n, k in scope.variables.items() if k in totals and n in words
        ]
        return definition("f", params, [*lines, f"return {' + '.join(terms)}"])


class DtypeWriter(ArrayWriter):
    """Writes programs that mix dtypes."""

    grammar = dtype_grammar
    totals = ArrayWriter.totals | {"y": "({} * (1 + 2j)).real", "z": "({} * (1 + 2j)).real @ u"}
    totals |= {"e": "{} % 7 * u[0]", "n": "({} % 7) @ u"}

    def opening(self, scope):
        rows = [
            [form for form in row if "A" in scope.variables or "A = " not in form]
            for row in self.grammar.OPENINGS
        ]
        return [self.expand(self.choose(row, scope), scope) for row in rows]


def kernel_writer(seed):
    return DtypeWriter if seed % 3 == 2 else ArrayWriter


def definition(name, params, lines):
    return f"def {name}({', '.join(params)}):\n" + textwrap.indent("\n".join(lines), "    ")


def random_program(rng, writer=Writer):
    """The text of a function `f` and its helpers, to follow the `PRELUDE` of its grammar."""
    return writer(rng).program() + "\n"
