"""Python that s2s compiles along with a model: Jacobians, Hessians and container layouts."""
