"""What a solver returns in a derivative: the commonly used fields of SciPy's own result."""

from typing import NamedTuple


class ScalarRoot(NamedTuple):
    root: float
    converged: bool
    flag: str
    iterations: int
    function_calls: int


class SystemRoot(NamedTuple):
    x: object
    fun: object
    success: bool
    status: int
    message: str
    nfev: int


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
