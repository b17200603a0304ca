"""s2s changes no state of the process, not even for a moment."""

import gc
import logging
import os
import random
import signal
import sys
import threading
import warnings

import numpy as np

import s2s


def state():
    return (
        sys.getrecursionlimit(),
        gc.isenabled(),
        gc.get_threshold(),
        id(warnings.filters),
        len(warnings.filters),
        tuple(sys.path),
        id(sys.stdout),
        signal.getsignal(signal.SIGINT),
        logging.root.level,
    )


def test_compiling_changes_nothing_at_any_moment(tmp_path):
    def compile_new(name):
        path = tmp_path / f"{name}.py"
        path.write_text(f"import numpy as np\ndef f(x):\n    return np.{name}(x)\n")
        scope = {}
        exec(compile(path.read_text(), path, "exec"), scope)
        return s2s.grad(scope["f"])(np.float16(0.0))

    compile_new("sin")  # imports the compiler
    seen, calls = {state()}, []
    before = dict(os.environ), random.getstate(), np.geterr(), threading.active_count()

    def watch(frame, event, arg):
        calls.append(event)
        if event == "call":
            seen.add(state())

    sys.setprofile(watch)
    try:
        assert compile_new("arcsinh") == 1.0
    finally:
        sys.setprofile(None)
    assert len(calls) > 1000 and len(seen) == 1
    assert before == (dict(os.environ), random.getstate(), np.geterr(), threading.active_count())
