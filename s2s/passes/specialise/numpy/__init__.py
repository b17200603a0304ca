"""What calls on numbers and arrays mean: primitives, indexing and simplification."""
