"""What s2s knows about library functions: their derivatives, result types and effects."""
