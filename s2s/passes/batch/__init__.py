"""Forward mode in many directions at once, which Jacobians and Hessians use."""
