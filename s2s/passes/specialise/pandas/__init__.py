"""pandas, at the level of its public operations.

pandas itself runs every operation, on constants, so labels, dtypes and errors are its own. The
differentiated numbers of a Series or DataFrame are an ordinary array beside it.

    r = a * df["x"]         ->      x = df["x"]
                                    r = stop_gradient(a) * x
                                    numbers of r = a * cells(x)
"""
