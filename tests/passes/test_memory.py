"""Each pass of `s2s.passes.memory`, with IR in and IR out."""

from ir_text import assert_leaves, assert_rewrites

from s2s.passes.memory.checkpoint import checkpoint_loops
from s2s.passes.memory.in_place import choose_in_place, overwrites
from s2s.passes.memory.save import save_values
from s2s.passes.memory.sink import sink_shadows

# x = sin(x), n times over. The reverse loop reads x.3, which belongs to the forward loop.
REPEATED_SINE = """
    function f(x, n: int):
      r: range = range n
      x.2 = for r, x
        do(i: int, x.3):
          x.4 = sin x.3
          yield False, x.4
      section Reverse sweep
      back: range = reversed r
      dx = for back, 1.0
        do(i.2: int, dx.2):
          c = cos x.3
          dx.3 = mul dx.2, c
          yield False, dx.3
      return dx
"""


def test_what_the_reverse_loop_reads_is_stored():
    assert_rewrites(
        save_values,
        REPEATED_SINE,
        """
        function f(x, n):
          r = range n
          tape = make_list
          x.2 = for r, x
            do(i, x.3):
              %1 = append tape, x.3
              x.4 = sin x.3
              yield False, x.4
          section Reverse sweep
          back = reversed r
          dx = for back, 1.0
            do(i.2, dx.2):
              x.5 = pop tape
              c = cos x.5
              dx.3 = mul dx.2, c
              yield False, dx.3
          return dx
        """,
    )


def test_what_is_cheap_is_computed_again():
    assert_rewrites(
        save_values,
        """
        function f(x, r: range):
          for r
            do(i: int):
              k: int = add i, 1
              yield False
          section Reverse sweep
          back: range = reversed r
          dx = for back, 1.0
            do(i.2: int, dx.2):
              dx.3 = mul dx.2, k
              yield False, dx.3
          return dx
        """,
        """
        function f(x, r):
          for r
            do(i):
              k = add i, 1
              yield False
          section Reverse sweep
          back = reversed r
          dx = for back, 1.0
            do(i.2, dx.2):
              k.2 = add i.2, 1
              dx.3 = mul dx.2, k.2
              yield False, dx.3
          return dx
        """,
    )


def test_a_long_loop_is_replayed_from_checkpoints():
    assert_rewrites(
        checkpoint_loops,
        REPEATED_SINE,
        """
        function f(x, n):
          r = range n
          checkpoints = make_list
          x.2 = for r, x
            do(i, x.3):
              %1 = len checkpoints
              %2 = pow %1, 2
              %3 = eq i, %2
              if %3
                then:
                  %4 = append checkpoints, x.3
                else:
              x.4 = sin x.3
              yield False, x.4
          section Reverse sweep
          back = reversed r
          %5 = len checkpoints
          %6 = range %5
          %7 = reversed %6
          dx = for %7, 1.0
            do(k, dx.2):
              x.5 = pop checkpoints
              %8 = pow k, 2
              %9 = add k, 1
              %10 = pow %9, 2
              %11 = slice %8, %10, None
              segment = getitem r, %11
              x.6 = for segment, x.5
                do(i.2, x.7):
                  x.8 = sin x.7
                  yield False, x.8
              %12 = reversed segment
              dx.3 = for %12, dx.2
                do(i.3, dx.4):
                  c = cos x.7
                  dx.5 = mul dx.4, c
                  yield False, dx.5
              yield False, dx.3
          return dx
        """,
    )


def test_a_short_loop_gets_no_checkpoints():
    assert_leaves(checkpoint_loops, REPEATED_SINE.replace("range n", "range 5"))


def test_an_array_of_zeros_is_made_where_it_is_first_used():
    assert_rewrites(
        sink_shadows,
        """
        function f(x: vector):
          section Reverse sweep
          dx = zeros_like x
          c = cos x
          write_add dx, ..., c
          return dx
        """,
        """
        function f(x):
          section Reverse sweep
          c = cos x
          dx = zeros_like x
          write_add dx, Ellipsis, c
          return dx
        """,
    )


def test_a_sum_overwrites_only_an_array_of_its_own():
    text = """
        function f(x: vector, g: vector):
          section Reverse sweep
          dx = accumulate g, x
          dx.2 = accumulate dx, x
          return dx.2
        """
    function = assert_leaves(choose_in_place, text)
    assert [overwrites(op) for op in function.body.ops[1:]] == [False, True]


def test_a_shared_array_is_copied_once_before_a_loop_adds_to_its_elements():
    assert_rewrites(
        choose_in_place,
        """
        function f(g: vector, r: range):
          section Reverse sweep
          dx = for r, g
            do(i: int, dx.2: vector):
              dx.3 = accumulate_at dx.2, i, 1.0
              yield False, dx.3
          return dx
        """,
        """
        function f(g, r):
          section Reverse sweep
          g.2 = writable g
          dx = for r, g.2
            do(i, dx.2):
              dx.3 = accumulate_at dx.2, i, 1.0
              yield False, dx.3
          return dx
        """,
    )
