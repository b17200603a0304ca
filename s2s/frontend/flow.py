"""Builds branches and loops in SSA form, where each variable is assigned once.

The IR has no jumps, so `break`, `continue`, `return` and a caught exception set flags, and later
statements test them. The flags are hidden variables, merged after a branch like any other:

    $skip     an exit is under way, so the statements that follow must not run
    $stop     the innermost loop ends with this trip
    $leaving  a `return` or an exception is under way, so every loop ends
    $failed   it is an exception, which is in $error
    $result   what is being returned
    $state    what a generator hands back to the loop that consumes it
    $ended    the innermost `while` found its condition false, so its `else` runs
    $unset@x  `x` has no value, which is kept only if `x` may be read while it has none

Most of them are constants on every path, and never reach the output.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from s2s.errors import Span, located
from s2s.helpers.checks import refuse
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Block, Builder, Const, Op, Value, Var, identity
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep

TRUE, FALSE, NONE = Const(True), Const(False), Const(None)
NO_EXIT: dict[str, Value] = dict.fromkeys(("$skip", "$stop", "$leaving", "$failed"), FALSE)
# Python allows 100 levels of indentation. Past this many, flags take the place of nesting.
MAX_NESTING = 30

Step = Callable[[], Any]


def unset(key: str) -> str:
    return f"$unset@{key}"


def _hint(key: str) -> str | None:
    names = {"$skip": "done", "$leaving": "done", "$value": None}
    if key.startswith(unset("")):
        return f"{key.split('@')[1]}_unset"
    return names.get(key, key.lstrip("$").partition("@")[0])


def variable(key: str) -> Var:
    return Var(_hint(key), keep=not key.startswith("$"))


class Flow(Builder):
    """A builder that knows the current value of every variable."""

    def __init__(self, span: Span) -> None:
        super().__init__(span=span)
        self.env: dict[str, Value] = dict(NO_EXIT)
        self.dead = False  # the path has raised
        self.plain = True  # nothing so far needs the function's own frame, or is unsupported
        self.nesting = 0
        self.catching: list[Value] = []  # the exception types of the enclosing `try` statements
        self.unassigned: set[Value] = {UNBOUND}  # what has no value on some path

    @property
    def finished(self) -> bool:
        return self.dead or self.env["$skip"] is TRUE

    def put(self, key: str, value: Value) -> None:
        self.env[key] = value

    def method(self, owner: Value, name: str, argument: Value) -> None:
        self.add(Opcode.METHOD, [owner, argument], payload=name)

    def throw(self, *args: Any) -> None:
        self.call(syntax.throw, *args)
        self.dead = True

    def yield_item(self, item: Value) -> Value:
        """Hand an item to the consuming loop. Returns whether that loop stops."""
        stop, self.env["$state"] = self.nest(Opcode.YIELD, [item, self.env["$state"]], [], 2)
        return stop

    def unsupported(self, what: str, advice: str = "") -> Value:
        """Stand in for a construct with a refusal, which is raised only if it is reached."""
        self.plain = False
        cause = f"{what} is not supported in a function that a derivative passes through"
        advice = advice or "Move it into a helper that takes no differentiated value."
        return self.call(refuse, located(self.span, cause, advice))

    def split(
        self, code: Opcode, args: list[Value], *arms: Step, blocks: Sequence[Block] = ()
    ) -> None:
        """Run each arm in a region of its own, from the same state, and merge the variables."""
        before, span = self.env, self.span
        regions = blocks or [Block() for _ in arms]
        ends = []  # the variables after each arm, or None if it has raised
        self.nesting += 1
        for arm, region in zip(arms, regions):
            self.env, self.dead, self.span = dict(before), False, span
            self._fill(region, arm)
            ends.append(None if self.dead else self.env)
        self.nesting -= 1
        live = [env for env in ends if env is not None]
        self.env, self.dead, self.span = dict(before), not live, span
        merged = self._merge_constants(live)
        for region, env in zip(regions, ends):
            region.yields = [(env or {}).get(key, UNBOUND) for key in merged]
        self.env.update(zip(merged, self._nest(code, args, regions, merged)))
        for key in merged:
            if any(env.get(key, UNBOUND) in self.unassigned for env in live):
                self.unassigned.add(self.env[key])

    def _merge_constants(self, ends: list[dict[str, Value]]) -> list[str]:
        """Take over the constants that all arms agree on. Returns the other keys that changed."""
        changed = {k: None for env in ends for k, v in env.items() if self.env.get(k) is not v}
        merged = []
        for key in changed:
            values = [env.get(key, UNBOUND) for env in ends]
            if isinstance(values[0], Const) and len(set(map(identity, values))) == 1:
                self.env[key] = values[0]
            else:
                merged.append(key)
        return merged

    @deep
    def _fill(self, block: Block, step: Step) -> None:
        outer, self.block = self.block, block
        step()
        self.block = outer

    def _nest(
        self, code: Opcode, args: list[Value], regions: Sequence[Block], keys: list[str]
    ) -> list[Var]:
        """Add an operation with regions, and a result for each of these variables."""
        results = [variable(key) for key in keys]
        self.block.ops.append(Op(code, args, results, list(regions), self.span))
        return results

    def branch(self, condition: Value, then: Step, otherwise: Step = lambda: None) -> None:
        if condition is TRUE or condition is FALSE:
            (then if condition is TRUE else otherwise)()
        else:
            self.split(Opcode.IF, [condition], then, otherwise)

    def choose(self, condition: Value, then: Step, otherwise: Step) -> Value:
        """A conditional expression."""
        self.branch(
            condition,
            lambda: self.put("$value", then()),
            lambda: self.put("$value", otherwise()),
        )
        return self.env.pop("$value", UNBOUND)

    def unless_exiting(self, step: Step) -> None:
        """Run a step on the paths where no exit is under way."""

        def proceed() -> None:
            self.env.update(NO_EXIT)
            step()

        if not self.finished:
            self.branch(self.env["$skip"], self.leave, proceed)

    def leave(self, *flags: str) -> None:
        """Start an exit, which these flags say more of."""
        self.env.update(dict.fromkeys(("$skip", *flags), TRUE))

    def attempt(self, step: Step) -> None:
        """Run a step. Inside `try`, an exception from it becomes an exit like any other."""
        if not self.catching:
            step()
            return
        error, catching = Var("error"), self.catching

        def fail() -> None:
            self.env["$error"] = error
            self.leave("$stop", "$leaving", "$failed")

        self.catching = []
        self.split(Opcode.TRY, catching, step, fail, blocks=[Block(), Block([error])])
        self.catching = catching

    def loop(
        self,
        iterable: Value | None,
        assigned: Iterable[str],
        trip: Callable[[Var], Any],
        leaves: bool = False,
    ) -> Value:
        """Build a loop, and return whether it was stopped. With no iterable it is a `while`.

        `leaves` says that the body may return or fail.
        """
        before, span = self.env, self.span
        carried = list(assigned)
        carried += [unset(key) for key in carried if unset(key) in before]
        keys = [*carried, "$stop"]
        if leaves:
            keys += ["$leaving", "$failed", "$error", "$result"]
        if iterable is None:
            keys.append("$ended")
        body = Block([Var(), *map(variable, keys)])

        unassigned = {key for key in keys if before.get(key, UNBOUND) in self.unassigned}
        self.unassigned.update(p for key, p in zip(keys, body.params[1:]) if key in unassigned)

        def build() -> list[Value]:
            self.env = before | dict(zip(carried, body.params[1:]))
            trip(body.params[0])
            return [UNBOUND if self.dead else self.env.get(k, UNBOUND) for k in ["$stop", *keys]]

        self.region(build, body)
        self.env, self.dead, self.span = dict(before), False, span
        initial = [before.get(key, UNBOUND) for key in keys]
        code = Opcode.FOR if iterable else Opcode.WHILE
        results = self._nest(code, [iterable or NONE, *initial], [body], keys)
        for key, start, end, result in zip(keys, initial, body.yields[1:], results):
            self.env[key] = start if end is start else result
            if key in unassigned:
                self.unassigned.add(result)
        stopped = self.env["$stop"]
        self.env["$skip"] = self.env["$stop"] = self.env["$leaving"]
        return stopped
