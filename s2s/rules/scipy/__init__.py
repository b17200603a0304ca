"""Rules for SciPy. Each subpackage imports only the part of SciPy that it mirrors."""
