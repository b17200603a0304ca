"""Derivatives that users supply: `vjp_rule`, `jvp_rule` and `implicit`."""
