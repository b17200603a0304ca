"""The signs and words that a student may not know. A view explains those that it uses."""

TERMS = {
    "□": "□ stands for a small change in the edge's input: X @ □ means multiply that change by X.",
    "spread(": "spread(d, a) copies d into the shape of a: every entry that was summed gets d.",
    "unbroadcast(": (
        "unbroadcast(d) sums d over the axes along which NumPy repeated the operand: "
        "a value that was used many times gets the sum of the terms."
    ),
    "scatter(": "scatter(d, at=i) is an array of zeros, with d added at the index i.",
    "share(": "share(wins, ties, …) is 1 where this operand is chosen, 1/2 at a tie, and else 0.",
    "_vjp(": "name_vjp(d) applies the transposed derivative of name to d.",
    "_jvp(": "name_jvp(d) applies the derivative of name to d.",
}


def explained(text: str) -> list[str]:
    return [meaning for term, meaning in TERMS.items() if term in text]
