"""Each way to get a value and gradient. A contender turns a workload into a call of no arguments.

The peers are imported only when they are asked for.
"""

import importlib.util
import inspect
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from types import FunctionType, SimpleNamespace

import numpy as np

# Neither tape runs these as they stand: they write to arrays, or use `+=` where it cannot follow.
WRITERS = {"heat", "gauss_seidel", "time_warp"}
NOT_FOR_AUTOGRAD = WRITERS | {"asian_option"}
NOT_FOR_TORCH = WRITERS | {"predator_prey", "attention"}  # a tensor's `max` gives indices too
WARM_UP_SECONDS = 10


def with_libraries(model, numpy, **others):
    """The model and its helpers, calling another library in place of NumPy."""
    scope = model.__globals__ | {"np": numpy} | others
    for name, value in list(scope.items()):
        if isinstance(value, FunctionType):
            scope[name] = FunctionType(value.__code__, scope)
    return scope[model.__name__]


def model_alone(workload):
    return partial(workload.model, *workload.args)


def s2s_api(workload, backend):
    import s2s

    return partial(s2s.value_and_grad(workload.model, workload.wrt, backend), *workload.args)


def s2s_default(workload):
    """With no option, after enough calls for it to have moved to machine code if that pays."""
    call, start = s2s_api(workload, "auto"), time.perf_counter()
    while time.perf_counter() - start < WARM_UP_SECONDS:
        call()
    return call


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def s2s_gen(workload, backend):
    """The module that `s2s gen` writes, told nothing but what to differentiate."""
    model, wrt, args = workload
    names = [list(inspect.signature(model).parameters)[k] for k in wrt]
    path = Path(tempfile.mkdtemp(dir=_scratch().name), f"{model.__name__}_{backend}_grad.py")
    options = ["-f", model.__name__, "--wrt", ",".join(names), "--backend", backend, "-o", path]
    subprocess.run(
        [sys.executable, "-m", "s2s", "gen", inspect.getfile(model), *options], check=True
    )
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return partial(getattr(module, f"{model.__name__}_value_and_grad"), *args)


def jax_jit(workload):
    """JAX's best port, on arrays that are already on its device."""
    import jax
    import jax.numpy as jnp

    from benchmarks import jax_ports

    jax.config.update("jax_enable_x64", True)
    model, wrt, args = workload
    port = getattr(jax_ports, model.__name__, None) or with_libraries(model, jnp)
    static = [k for k, arg in enumerate(args) if isinstance(arg, int)]
    compiled = jax.jit(jax.value_and_grad(port, wrt), static_argnums=static)
    placed = [arg if isinstance(arg, int) else jnp.asarray(arg) for arg in args]

    def call():
        result = compiled(*placed)
        result[0].block_until_ready()
        return result

    return call


def autograd_tape(workload):
    import autograd
    import autograd.numpy as anp

    model, wrt, args = workload
    if model.__name__ in NOT_FOR_AUTOGRAD:
        return None
    port = with_libraries(model, anp, math=anp)
    return partial(autograd.value_and_grad(port, wrt), *args)


def torch_eager(workload):
    import torch

    model, wrt, args = workload
    if model.__name__ in NOT_FOR_TORCH:
        return None
    torch.set_default_dtype(torch.float64)
    renamed = {
        "max": torch.amax,
        "cumsum": partial(torch.cumsum, dim=0),
        "logaddexp": lambda a, b: torch.logaddexp(torch.as_tensor(a), b),
        "maximum": lambda a, b: torch.clamp(a, min=b),
    }
    scalars = SimpleNamespace(
        sin=torch.sin, log=lambda x: torch.log(torch.as_tensor(x)), sqrt=np.sqrt
    )
    port = with_libraries(model, SimpleNamespace(**vars(torch) | renamed), math=scalars)
    placed = [arg if isinstance(arg, int) else torch.tensor(arg) for arg in args]
    leaves = [placed[k].requires_grad_() for k in wrt]

    def call():
        value = port(*placed)
        return value.detach(), torch.autograd.grad(value, leaves)

    return call


CONTENDERS = {
    "default": s2s_default,
    "numba": partial(s2s_api, backend="numba"),
    "numpy": partial(s2s_api, backend="numpy"),
    "gen-numba": partial(s2s_gen, backend="numba"),
    "gen-numpy": partial(s2s_gen, backend="numpy"),
    "model": model_alone,
    "jax": jax_jit,
    "torch": torch_eager,
    "autograd": autograd_tape,
}
