"""Derivatives that are built from other derivatives: nested ones, Jacobians and Hessians."""
