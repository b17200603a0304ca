"""Seconds from starting Python to a first gradient, with an empty cache and then a full one.

With no workload named, it times the decorated lecture example as a whole script.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import report, workloads

REPEATS = 7
SCRIPTS = {
    "s2s": """
import math
import s2s

@s2s.differentiable
def f(x, y):
    a = math.sin(x)
    b = a / y
    z = b + x
    return z

f.grad(3.0, 5.0)
""",
    "jax": """
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

def f(x, y):
    return jnp.sin(x) / y + x

jax.jit(jax.grad(f, (0, 1)))(3.0, 5.0)[0].block_until_ready()
""",
    "numpy": "import numpy",
}
FIRST_CALL = """
from benchmarks import contenders, workloads
contenders.CONTENDERS[{who!r}](workloads.load({name!r}))()
"""


def seconds(arguments, cache):
    start = time.perf_counter()
    environment = os.environ | {"S2S_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], env=environment, check=True)
    return time.perf_counter() - start


def cold_and_warm(*arguments):
    with tempfile.TemporaryDirectory() as cache:
        return seconds(arguments, cache), seconds(arguments, cache)


def time_scripts(folder):
    paths = {who: Path(folder, f"with_{who}.py") for who in SCRIPTS}
    for who, path in paths.items():
        path.write_text(SCRIPTS[who])
    rounds = [{who: cold_and_warm(path) for who, path in paths.items()} for _ in range(REPEATS)]
    cold, warm = ({who: min(times[who][k] for times in rounds) for who in paths} for k in (0, 1))
    table = report.Table(["ms", "vs JAX", "vs numpy"])
    rows = {
        "s2s, cold": cold["s2s"],
        "s2s, warm": warm["s2s"],
        "JAX": warm["jax"],
        "import numpy": warm["numpy"],
    }
    for name, taken in rows.items():
        table.add(name, [1e3 * taken, taken / warm["jax"], taken / warm["numpy"]])


def time_workloads(names, contenders):
    table = report.Table([f"{who} {state}" for who in contenders for state in ("cold", "warm")])
    for name in names:
        pairs = [cold_and_warm("-c", FIRST_CALL.format(who=who, name=name)) for who in contenders]
        table.add(name, [taken for pair in pairs for taken in pair])


def main():
    options = report.parser(__doc__, [], ["numba", "numpy", "jax"]).parse_args()
    # An installed package has its bytecode compiled, so a checkout must be allowed the same.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if options.names:
        time_workloads(workloads.expand(options.names), options.run)
    else:
        with tempfile.TemporaryDirectory() as folder:
            time_scripts(folder)


if __name__ == "__main__":
    main()
