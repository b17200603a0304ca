"""Compiles a function before any call, so from what its text says of its parameters."""
