"""What a solver returns in a derivative: the fields of SciPy's own result."""

from typing import NamedTuple


class ScalarRoot(NamedTuple):
    root: float
    converged: bool
    flag: str
    iterations: int
    function_calls: int
    method: str


class ArrayRoots(NamedTuple):
    root: object
    converged: object
    zero_der: object


class SystemRoot(NamedTuple):
    x: object
    fun: object
    success: bool
    status: int
    message: str
    method: str
    nfev: int
    njev: int
    nit: int
    fjac: object
    r: object
    qtf: object
    ipvt: object
    cov_x: object


class OdeSolution(NamedTuple):
    t: object
    y: object
    sol: object
    t_events: object
    y_events: object
    success: bool
    status: int
    message: str
    nfev: int
    njev: int
    nlu: int


class Minimum(NamedTuple):
    x: object
    fun: float
    success: bool
    status: int
    message: str
    nit: int
    nfev: int
    njev: int
    nhev: int
    maxcv: float
    jac: object
    hess: object
    hess_inv: object
    multipliers: object


class Fit(NamedTuple):
    x: object
    cost: float
    fun: object
    jac: object
    grad: object
    optimality: float
    active_mask: object
    nfev: int
    njev: int
    status: int
    message: str
    success: bool


RESULTS = (ScalarRoot, SystemRoot, OdeSolution, Minimum, Fit)
