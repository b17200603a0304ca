"""Every table of handlers that the specialiser is given."""

from s2s.passes.nested import calls as nested
from s2s.passes.nested import mapping, matrices, structures, switch_logs
from s2s.passes.nested.inner import Start
from s2s.passes.specialise.engine import (
    Handlers,
    branches,
    contexts,
    functions,
    generators,
    snapshots,
    variables,
)
from s2s.passes.specialise.numpy import arrays, derived, forms, library_values
from s2s.passes.specialise.pandas import calls as pandas
from s2s.passes.specialise.python import (
    array_api,
    attributes,
    calls,
    closures,
    collections_,
    constants,
    containers,
    copies,
    draws,
    dynamic_calls,
    jitted,
    loops,
    methods,
    operators,
    outside,
    protocols,
    queries,
    records,
    reflection,
    sparse,
    stand_ins,
)
from s2s.passes.user_rules import calls as ruled
from s2s.passes.user_rules import expansion, levels, parameters

# A call goes to the first handler that takes it. Those of nested derivatives come first, since
# they replace some of the usual ones.
_MODULES = (
    *(nested, mapping, matrices, structures),
    *(switch_logs, ruled, expansion, levels, parameters),
    *(sparse, stand_ins),
    *(collections_, copies, reflection),
    *(attributes, calls, closures, containers, dynamic_calls, jitted, draws),
    *(loops, methods, operators, outside, queries, records, constants, array_api),
    *(arrays, derived, forms, library_values),
    *(protocols, branches, contexts, functions, generators, snapshots, variables),
    pandas,  # its handlers of methods and loops go round the usual ones
)


def every_handler(start: Start) -> Handlers:
    """`start` makes a pipeline for a derivative that is called inside the function."""
    compiling = nested.compiling_handlers(start), switch_logs.compiling_handlers(start)
    return Handlers(*compiling, *(module.HANDLERS for module in _MODULES))
