"""Views of one derivative, for learning: the graph, both sweeps, paths, cost and matrices.

    model -> tape -> scenes -> sweeps -> story, paths, cost, matrices -> text, picture, page_data

`model` compiles the function without optimisation. `probes` runs its generated derivative once.
Meanwhile `recorder` makes a node for each differentiated operation, whose `steps` hold the
compiler's rule for it, and `control` notes the trips, calls and decisions. `scenes` folds what is
long, and `view` has the names and formulas. Before anything is shown, `lesson` checks the sweeps
against the generated derivative. `page` wraps the data of some lessons in the files of
`templates/`, and `server` makes new data whenever the numbers are edited.

For `a = sin(x)`, the terms are these:

    node     the value of `a` in this run, with an edge from its parent, the node of `x`
    step     the operation `sin` and its rule, shared by every node that this line makes
    tape     all the nodes, in the order in which they were computed
    sweep    one pass of the chain rule over the tape, starting from a seed of 1
    fold     a stretch of the tape that is drawn as one box, such as the middle trips of a loop
    scene    one drawing: the whole run with its folds, or one part of a fold, such as a trip
    link     an edge as it is drawn; those into a fold are bundled
    walk     the order of the telling: "push" or "pull" for reverse mode, or "forward"
    moment   one line of the telling, such as `dx += da * cos(x)`
    lesson   the tape and its sweeps, for one function at one point
"""
