"""Calls of functions whose derivative is stated: by a user's rule, or by a solver's."""
