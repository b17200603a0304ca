"""What the operations of pandas compute, in terms of arrays and of simpler operations."""
