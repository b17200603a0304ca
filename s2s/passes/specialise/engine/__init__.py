"""The abstract interpreter itself: its state, its rounds, control flow and inlining."""

from s2s.passes.specialise.engine.handlers import Handlers
from s2s.passes.specialise.engine.specialiser import NONE, Specialiser, Unreachable
from s2s.passes.specialise.engine.state import Names

__all__ = ["NONE", "Handlers", "Names", "Specialiser", "Unreachable"]
