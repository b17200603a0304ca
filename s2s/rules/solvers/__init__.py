"""What the derivatives of root finders, integrators and ODE solvers are built from."""
