"""Each pass of `s2s.passes.optimise`, with IR in and IR out."""

from ir_text import assert_leaves, assert_rewrites

from s2s.passes.optimise.common_subexpressions import (
    elide_snapshots,
    eliminate_common_subexpressions,
)
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.optimise.hints import suggest_names
from s2s.passes.optimise.loop_invariants import hoist_loop_invariants
from s2s.passes.optimise.name_temporaries import name_temporaries
from s2s.passes.optimise.numpy_idioms import use_numpy_idioms
from s2s.passes.optimise.share_factorizations import share_factorizations
from s2s.passes.optimise.tidy import tidy


def with_cleanup(run):
    """A pass, and then the removal of what it has made needless."""

    def both(function):
        run(function)
        remove_dead_code(function)

    return both


def test_dead_code_goes_and_effects_stay():
    assert_rewrites(
        remove_dead_code,
        """
        function f(x):
          a = sin x
          b = cos x
          c = tan x
          print c
          return a
        """,
        """
        function f(x):
          a = sin x
          c = tan x
          print c
          return a
        """,
    )


def test_a_loop_carries_only_what_is_read():
    assert_rewrites(
        remove_dead_code,
        """
        function f(x, r: range):
          s, p = for r, 0.0, 1.0
            do(i: int, s.2, p.2):
              s.3 = add s.2, x
              p.3 = mul p.2, x
              yield False, s.3, p.3
          return s
        """,
        """
        function f(x, r):
          s = for r, 0.0
            do(i, s.2):
              s.3 = add s.2, x
              yield False, s.3
          return s
        """,
    )


def test_a_repeated_product_is_computed_once():
    assert_rewrites(
        with_cleanup(eliminate_common_subexpressions),
        """
        function f(x, y):
          a = mul x, y
          b = mul y, x
          c = add a, b
          return c
        """,
        """
        function f(x, y):
          a = mul x, y
          c = add a, a
          return c
        """,
    )


def test_an_element_is_read_again_after_a_write():
    assert_leaves(
        with_cleanup(eliminate_common_subexpressions),
        """
        function f(v: vector):
          a: float = read v, 0
          write v, 0, 2.0
          b: float = read v, 0
          c = add a, b
          return c
        """,
    )


def test_a_copy_that_is_used_before_the_next_write_is_not_made():
    assert_rewrites(
        with_cleanup(elide_snapshots),
        """
        function f(v: vector):
          early = snapshot v
          kept = snapshot v
          a = mul early, 2.0
          write v, 0, 1.0
          b = mul kept, a
          return b
        """,
        """
        function f(v):
          kept = snapshot v
          a = mul v, 2.0
          write v, 0, 1.0
          b = mul kept, a
          return b
        """,
    )


def test_an_invariant_leaves_its_loop():
    assert_rewrites(
        hoist_loop_invariants,
        """
        function f(a, b, r: range):
          s = for r, 0.0
            do(i: int, s.2):
              t = mul a, b
              s.3 = add s.2, t
              yield False, s.3
          return s
        """,
        """
        function f(a, b, r):
          t = mul a, b
          s = for r, 0.0
            do(i, s.2):
              s.3 = add s.2, t
              yield False, s.3
          return s
        """,
    )


def test_an_invariant_that_can_raise_runs_only_if_its_loop_does():
    assert_rewrites(
        hoist_loop_invariants,
        """
        function f(a, n: int):
          r: range = range n
          s = for r, 0.0
            do(i: int, s.2):
              t = sqrt a
              s.3 = add s.2, t
              yield False, s.3
          return s
        """,
        """
        function f(a, n):
          r = range n
          %1 = gt n, 0
          t = if hoisted %1
            then:
              t.2 = sqrt a
              yield t.2
            else:
              yield unbound
          s = for r, 0.0
            do(i, s.2):
              s.3 = add s.2, t
              yield False, s.3
          return s
        """,
    )


def test_temporaries_are_named_after_what_they_hold():
    assert_rewrites(
        suggest_names,
        """
        function f(x: vector, i: int, angle):
          %1: float = read x, i
          %2 = sin angle
          %3 = mul %1, %2
          return %3
        """,
        """
        function f(x, i, angle):
          x_i = read x, i
          sin_angle = sin angle
          %1 = mul x_i, sin_angle
          return %1
        """,
    )


def test_temporaries_with_a_derivative_get_unused_names():
    assert_rewrites(
        name_temporaries,
        """
        function f(x: active, t1):
          %1 = mul 2, t1
          %2: active = mul %1, x
          return %2
        """,
        """
        function f(x, t1):
          %1 = mul 2, t1
          t2 = mul %1, x
          return t2
        """,
    )


def test_only_the_derivatives_sum_of_products_becomes_vdot():
    assert_rewrites(
        with_cleanup(use_numpy_idioms),
        """
        function f(a: vector, b: vector):
          %1 = mul a, b
          value: float = sum %1
          section Reverse sweep
          %2 = mul a, b
          slope: float = sum %2
          both = make_tuple value, slope
          return both
        """,
        """
        function f(a, b):
          %1 = mul a, b
          value = sum %1
          section Reverse sweep
          slope = vdot a, b
          both = make_tuple value, slope
          return both
        """,
    )


def test_a_constant_factor_moves_to_the_smaller_array():
    assert_rewrites(
        with_cleanup(use_numpy_idioms),
        """
        function f(g: column, z: matrix):
          section Reverse sweep
          %1 = mul 2, z
          d: matrix = mul g, %1
          return d
        """,
        """
        function f(g, z):
          section Reverse sweep
          %1 = mul 2, g
          d = mul %1, z
          return d
        """,
    )


def test_a_matrix_is_factorized_once():
    assert_rewrites(
        share_factorizations,
        """
        function f(a: matrix, b: vector):
          x: vector = solve a, b
          %1 = transpose a
          v = invert %1
          y: vector = matmul v, x
          return y
        """,
        """
        function f(a, b):
          factor = whitening a
          x = shared_solve factor, a, b
          %1 = transpose a
          v = shared_invert factor, %1
          y = matmul v, x
          return y
        """,
    )


def test_the_condition_of_a_while_loop_becomes_a_require():
    assert_rewrites(
        tidy,
        """
        function f(x):
          x.2 = while None, x
            do(%1, x.3):
              %2: bool = gt x.3, 1.0
              stop: bool, x.4 = if %2
                then:
                  x.5 = mul x.3, 0.5
                  yield False, x.5
                else:
                  yield True, x.3
              yield stop, x.4
          return x.2
        """,
        """
        function f(x):
          x.2 = while None, x
            do(%1, x.3):
              %2 = gt x.3, 1.0
              require %2
              x.4 = mul x.3, 0.5
              yield False, x.4
          return x.2
        """,
    )


def test_a_read_a_sum_and_a_write_become_one_update():
    assert_rewrites(
        with_cleanup(tidy),
        """
        function f(a: vector, i: int, v):
          %1: float = read a, i
          %2 = add %1, v
          write a, i, %2
          return a
        """,
        """
        function f(a, i, v):
          write_add a, i, v
          return a
        """,
    )
