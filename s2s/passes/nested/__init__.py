"""Derivatives that are taken inside the function being compiled."""
