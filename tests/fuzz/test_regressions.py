"""Programs that once went wrong. Most were written by the generator, and then cut down."""

import textwrap

import numpy as np
import pytest
from judge import Refused, Variant, judge
from support import check

import s2s


def agrees(program, build, kind, wrt=None):
    (error,) = judge(textwrap.dedent(program), 0, [Variant(build, kind)], wrt).values()
    if error:
        raise error


def test_types_settle_when_a_value_of_unknown_kind_is_updated():
    program = """
    def f(x, u, n):
        u *= x
        u += x
        return u @ DATA
    """
    agrees(program, "generic", "jvp")


def test_a_second_pullback_forgets_the_first():
    program = """
    def f(x, u, ps: dict[str, np.ndarray], n):
        u[0] += x
        ps["q"] *= x
        return u * ps["q"]
    """
    agrees(program, "specialised", "vjp", wrt=["x"])


def test_an_array_that_a_loop_may_return():
    program = """
    def f(x, u, n):
        for i in range(2):
            if i == n:
                return u * x
        return u
    """
    agrees(program, "specialised", "vjp")
    agrees(program, "plain", "jvp")


def test_a_recursive_function_keeps_the_arguments_that_its_pullback_reads():
    program = """
    def g(v, k):
        return g(v, k - 1) * 2 if k else v @ v

    def f(x, u, n):
        return g(u, n)
    """
    agrees(program, "specialised", "vjp")


def test_a_statement_that_writes_and_then_raises():
    program = """
    def f(x, u, n):
        try:
            x = halfway(u, x - 1)
        except ValueError:
            x = x * x
        return u @ DATA + x
    """
    agrees(program, "specialised", "jvp")
    with pytest.raises(Refused, match="and then raised"):
        agrees(program, "specialised", "vjp")


def test_a_statement_that_raises_before_it_writes():
    program = """
    def f(x, u, n):
        sums = {}
        for k in range(3):
            try:
                sums[k % 2] += u * x
            except KeyError:
                sums[k % 2] = u * u
        return sums[0] @ sums[1]
    """
    agrees(program, "specialised", "value_and_grad")


def test_a_recursive_function_that_is_compiled_in_two_versions():
    program = """
    def g(xs, v, k):
        if k == 0:
            return v[ORDER]
        return g([z * z for z in xs], v, k - 1) * xs[0]

    def f(x, u, n):
        return g(x * u, u, n)
    """
    agrees(program, "specialised", "vjp")


def test_with_inside_a_loop():
    program = """
    def f(x, u, n):
        for i in range(n):
            with np.errstate(all="ignore"):
                u = np.sin(u)
        return u
    """
    agrees(program, "specialised", "vjp")


def test_a_loop_that_does_not_run_reads_no_unassigned_variable():
    program = """
    def f(x, u, n):
        if n:
            z = x * u
        for i in range(n):
            u = u * np.sin(z)
        return u
    """
    agrees(program, "specialised", "vjp")


def test_second_derivative_of_a_variable_that_a_loop_first_assigns():
    program = """
    def f(x, u, n):
        for i in range(n + 1):
            v = u * x
        return v @ v
    """
    agrees(program, "nested", "jvp")


def test_the_values_of_a_dict_that_is_not_differentiated():
    program = """
    def f(x, u, ps: dict[str, np.ndarray], n):
        return sum(np.sum(part) for part in ps.values()) * x
    """
    agrees(program, "specialised", "jvp", wrt=["x"])


def test_a_handler_sees_what_the_failing_statement_had_bound():
    program = """
    def f(x, u, y, n):
        try:
            y = checked(y := x - 1)
        except ValueError:
            pass
        try:
            x, u[n + 2] = x * y, 0.0
        except IndexError:
            pass
        return x * y
    """
    agrees(program, "specialised", "jvp")


def test_a_pullback_does_not_look_through_a_negation_to_an_argument():
    agrees("def f(x, u, n): return -u * u", "specialised", "vjp")


def test_a_condition_that_is_a_list():
    program = """
    def f(x, u, n):
        pending = [u[0], u[1]][:n]
        if pending:
            x = x * pending.pop()
        return x
    """
    agrees(program, "specialised", "value_and_grad")


def test_a_deep_copy_of_aliases_is_refused():
    program = """
    import copy

    def f(x, u, n):
        twice = copy.deepcopy([u, u])
        twice[0] *= x
        return twice[1]
    """
    with pytest.raises(Refused, match="twice"):
        agrees(program, "specialised", "jvp")


def test_a_real_part_and_then_an_element_of_a_complex_array():
    def f(u):
        z = u * (1 + 2j)
        return z[1].imag + np.sum(z.real**2)

    check(f, np.array([0.7, 1.3]), ahead=False)


@pytest.mark.slow
def test_a_dict_of_unknown_keys_is_not_taken_to_be_empty():
    def f(x, y, table):
        if sum(x for _ in table.values()):
            table["p"] *= x
            y = y * table["p"]
        return y

    check(f, 1.5, 0.5, {"p": 2.0, "q": 3.0}, wrt=(0, 1))


def test_keys_that_unseen_code_adds_are_iterated_over():
    fill = eval("lambda table: table.update(a=2.0, b=3.0)")

    def f(x):
        table = {}
        fill(table)
        for key in table:
            x = x * table[key]
        return x

    assert s2s.value_and_grad(f)(1.5) == (9.0, 6.0)


def test_the_caller_changes_a_result_that_the_pullback_reads():
    program = """
    def ratio(a, u, depth):
        if depth <= 0:
            return u
        return DATA.copy() / ratio(u, u, depth - 1)

    def f(x, u, n):
        result = ratio(n, u, 1)
        result[1] += result[0]
        return result[1]
    """
    agrees(program, "specialised", "value_and_grad", ["u"])


def grow(items, x, depth):
    if depth:
        grow(items, x, depth - 1)
    elif len(items) < 3:
        items.append(x * items[-1])


@pytest.mark.slow
def test_a_list_grows_in_a_call_or_as_an_argument_of_unknown_type():
    def f(x, items, depth):
        for item in items:
            if len(items) < 2:
                items.append(x * item)
            x = x * item
        own = [x]
        for item in own:
            grow(own, item, depth)
        return own[-1]

    check(f, 0.7, [1.5], 1, wrt=(0,))


def test_a_value_that_one_branch_assigns_comes_off_an_inner_tape():
    program = """
    def f(x, u, w, n):
        for _ in range(2):
            x += (SIGNS * np.exp(u) if x > 100 else w)[0] * x
            u[0] = x
        return x
    """
    agrees(program, "nested", "vjp")


@pytest.mark.slow
def test_the_item_of_a_loop_has_a_dtype_that_varies():
    program = """
    def f(x, u, ps: dict, n):
        return sum(np.sum(p) for p in ps.values()) + u
    """
    agrees(program, "numba", "jvp")


def test_a_loop_writes_to_what_may_be_the_dict_that_it_steps_through():
    program = """
    def f(x, u, n):
        values = dict(p=x, q=u[0])
        for key in values if n >= 0 else {}:
            values[key] = values[key] * x
        return values['p'] * values['q']
    """
    agrees(program.format("None"), "specialised", "value_and_grad")
    with pytest.raises(Refused, match="shares changing state"):
        agrees(program.format("['p', 'q']"), "specialised", "value_and_grad")


@pytest.mark.slow
def test_an_array_of_any_length_has_no_value_before_its_loop():
    program = """
    def f(x, u, ps: dict, n):
        for _ in u:
            last = u
            np.multiply(u, x, out=u)
        return last @ DATA
    """
    (error,) = judge(textwrap.dedent(program), 5106, [Variant("numba", "jvp")]).values()
    assert error is None
