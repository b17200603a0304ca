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
    t_events: None
    y_events: None
    success: bool
    status: int
    message: str
    nfev: int
    njev: int
    nlu: int


RESULTS = (ScalarRoot, SystemRoot, OdeSolution)
