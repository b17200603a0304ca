"""Views of one derivative, for learning: the graph, both sweeps, paths, cost and matrices.

    model -> tape -> sweeps -> view -> story, paths, cost, matrices -> text, picture, page

`model` compiles the function without optimisation. `probes` runs that program once, and `recorder`
makes a node for each differentiated operation, whose `steps` hold the compiler's rule for it.
`view` folds what is long and names the rest. Before anything is shown, `lesson` checks the sweeps
against the derivative that the compiler generates.
"""
