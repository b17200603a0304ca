"""Passes that decide what is stored, for how long, and what may be overwritten."""
