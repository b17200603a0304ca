"""The subscripts of np.einsum's transposes. The compiler works them out where it can."""

import string

import numpy as np


def spelled_out(subscripts, *ranks):
    """The same subscripts with an explicit result, and letters in place of each ellipsis."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1)
        output = "..." * ("..." in inputs) + "".join(once)
    terms = inputs.split(",")
    hidden = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks)]
    spare = "".join(c for c in string.ascii_letters if c not in subscripts)[
        : max(hidden, default=0)
    ]
    for k, count in enumerate(hidden):
        terms[k] = terms[k].replace("...", spare[len(spare) - count :])
    return f"{','.join(terms)}->{output.replace('...', spare)}"


def exchanged(subscripts, k):
    """Subscripts that take the result and the other operands, and give the labels of operand k."""
    inputs, _, output = subscripts.partition("->")
    terms = inputs.split(",")
    own = terms.pop(k)
    given = ",".join([output, *terms])
    return f"{given}->{''.join(c for c in dict.fromkeys(own) if c in given)}"


def embedding(subscripts, k):
    """Subscripts that take operand k to the labels that `exchanged` gives."""
    own = subscripts.partition("->")[0].split(",")[k]
    return f"{own}->{exchanged(subscripts, k).partition('->')[2]}"


def unchanged_labels(subscripts):
    output = subscripts.partition("->")[2]
    return f"{output}->{output}"


def same_shape(a, b):
    return np.shape(a) == np.shape(b)


def relabel(a, subscripts):
    return np.einsum(subscripts, a)


def embed(g, subscripts, a):
    """The transpose of np.einsum(subscripts, a). Axes of length 1 may broadcast either way."""
    labels, _, kept = subscripts.partition("->")
    if labels == kept and np.shape(g) == np.shape(a):
        return g
    total = np.zeros((1, *np.shape(a)), np.result_type(g))
    lone = "".join(c for c in dict.fromkeys(labels) if c not in kept)
    view = np.einsum(f"...{labels}->...{lone}{kept}", total)
    stretched = tuple(k for k in range(-len(kept), 0) if view.shape[k] == 1)
    view[...] = np.sum(g, axis=stretched, keepdims=True) if stretched else g
    return total[0]


def with_directions(subscripts, k):
    """Explicit subscripts in which operand k and the result have one more axis, the last."""
    inputs, _, output = subscripts.partition("->")
    terms, label = inputs.split(","), next(c for c in string.ascii_letters if c not in subscripts)
    terms[k] += label
    return f"{','.join(terms)}->{output}{label}"
