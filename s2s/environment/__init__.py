"""Everything outside the function being compiled: arguments, globals, closures and modules."""
