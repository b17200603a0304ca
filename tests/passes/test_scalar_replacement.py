"""The pass that turns fields into variables, with IR in and IR out."""

from ir_text import assert_leaves, assert_rewrites

from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.optimise.scalar_replacement import replace_objects


def replacing(**options):
    def run(function):
        replace_objects(function, **options)
        remove_dead_code(function)

    return run


def test_a_field_that_a_loop_changes_is_carried():
    assert_rewrites(
        replacing(),
        """
        function f(x, steps: range):
          state: dict = make_dict 'x', x, 'rate', 0.5
          for steps
            do(i: int):
              a = getitem state, 'x'
              r = getitem state, 'rate'
              b = mul a, r
              %1: none = setitem state, 'x', b
              yield False
          c = getitem state, 'x'
          return c
        """,
        """
        function f(x, steps):
          x.2 = for steps, x
            do(i, x.3):
              b = mul x.3, 0.5
              yield False, b
          return x.2
        """,
    )


def test_a_field_that_a_branch_changes_is_its_result():
    assert_rewrites(
        replacing(),
        """
        function f(x, c: bool):
          state: dict = make_dict 'y', x
          if c
            then:
              b = sin x
              %1: none = setitem state, 'y', b
            else:
          a = getitem state, 'y'
          return a
        """,
        """
        function f(x, c):
          y = if c
            then:
              b = sin x
              yield b
            else:
              yield x
          return y
        """,
    )


def test_an_object_that_escapes_from_a_loop_stays():
    assert_leaves(
        replacing(),
        """
        function f(x, steps: range):
          state: dict = make_dict 'x', x
          for steps
            do(i: int):
              %1: none = setitem state, 'x', i
              print state
              yield False
          c = getitem state, 'x'
          return c
        """,
    )


def test_a_short_loop_over_a_list_is_unrolled_on_request():
    text = """
        function f(u: vector, v: vector):
          rows: list = make_list u, v
          steps: range = range 2
          y = for steps, 1.0
            do(k: int, a):
              row: vector = getitem rows, k
              b: vector = mul a, row
              yield False, b
          return y
        """
    assert_leaves(replacing(), text)
    assert_rewrites(
        replacing(unroll=True),
        text,
        """
        function f(u, v):
          b = mul 1.0, u
          b.2 = mul b, v
          return b.2
        """,
    )
