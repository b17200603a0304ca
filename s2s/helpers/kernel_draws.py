"""Random draws in kernels, which give the numbers that Python would, and leave the same state.

Numba draws from a `Generator` itself. `np.random` and `random` use a Mersenne Twister, whose state
a kernel gets as one array: 624 words, the position among them, and a spare normal draw if any.
"""

import ctypes
import math

import numpy as np
from numba import _helperlib
from numba.extending import register_jitable

WORDS, POSITION, HAS_SPARE, SPARE = 624, 624, 625, 626
NUMBA_STATE = 2516  # bytes in the C structure that holds one of Numba's own generators


def twister_of(source):
    """The state of `np.random`, `random` or an instance of their classes."""
    state = np.empty(SPARE + 1, np.int64)
    if hasattr(source, "getstate"):
        _, state[:HAS_SPARE], spare = source.getstate()
        has_spare = spare is not None
    else:
        _, state[:WORDS], state[POSITION], has_spare, spare = source.get_state()
    state[HAS_SPARE], state[SPARE] = has_spare, np.float64(spare or 0.0).view(np.int64)
    return state


def set_twister(source, state):
    position, has_spare = state[POSITION:SPARE].tolist()
    spare = state[SPARE].view(np.float64).item()
    if hasattr(source, "getstate"):
        source.setstate((3, tuple(state[:HAS_SPARE].tolist()), spare if has_spare else None))
    else:
        source.set_state(("MT19937", state[:WORDS].tolist(), position, has_spare, spare))


@register_jitable
def twist(state):
    """The next 624 words, by Matsumoto and Nishimura's recurrence."""
    for k in range(WORDS):
        joined = state[k] & 0x80000000 | state[(k + 1) % WORDS] & 0x7FFFFFFF
        state[k] = state[(k + 397) % WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DF
    state[POSITION] = 0


@register_jitable(_nrt=False)
def next_word(state):
    if state[POSITION] >= WORDS:
        twist(state)
    word = state[state[POSITION]]
    state[POSITION] += 1
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


@register_jitable(_nrt=False)
def twister_uniform(state):
    high = next_word(state) >> 5
    return (high * 2.0**26 + (next_word(state) >> 6)) / 2.0**53


@register_jitable(_nrt=False)
def twister_normal(state, polar):
    """Normal draws come in pairs: by the polar method in NumPy, and Box-Muller in Python."""
    if state[HAS_SPARE]:
        spare = np.int64(state[SPARE]).view(np.float64)
        state[HAS_SPARE] = state[SPARE] = 0
        return spare
    if polar:
        x = y = square = 0.0
        while not 0.0 < square < 1.0:
            y = 2.0 * twister_uniform(state) - 1.0
            x = 2.0 * twister_uniform(state) - 1.0
            square = y * y + x * x
        radius = math.sqrt(-2.0 * math.log(square) / square)
    else:
        angle = twister_uniform(state) * (2.0 * math.pi)
        x, y = math.cos(angle), math.sin(angle)
        radius = math.sqrt(-2.0 * math.log(1.0 - twister_uniform(state)))
    state[HAS_SPARE], state[SPARE] = 1, np.float64(radius * y).view(np.int64)
    return radius * x


@register_jitable(_nrt=False)
def twister_below(state, count, masked):
    """An integer below `count`, by rejection. NumPy takes the low bits, and Python the high."""
    most, bits = count - 1 if masked else count, 0
    while most >> bits:
        bits += 1
    found = count if bits else 0
    while found >= count:
        word = next_word(state)
        found = word & (1 << bits) - 1 if masked else word >> 32 - bits
    return found


def rewinder(source):
    """A function that puts a generator back as it is now. None stands for Numba's own."""
    if source is None:
        places = [getattr(_helperlib, f"rnd_get_{kind}_state_ptr")() for kind in ("np", "py")]
        saved = [(place, ctypes.string_at(place, NUMBA_STATE)) for place in places]
        return lambda: [ctypes.memmove(place, state, NUMBA_STATE) for place, state in saved]
    if isinstance(source, np.random.Generator):
        state = source.bit_generator.state
        return lambda: setattr(source.bit_generator, "state", state)
    if hasattr(source, "getstate"):
        state = source.getstate()
        return lambda: source.setstate(state)
    state = source.get_state(legacy=False)
    return lambda: source.set_state(state)
