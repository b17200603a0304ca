"""Starts the compiler: for the arguments of one call, or ahead of any call."""

from s2s.driver.ahead.generate import Target, generate, generic_source, real_parameters
from s2s.driver.for_call import compile_call
from s2s.emit.module import formatted

__all__ = ["Target", "compile_call", "formatted", "generate", "generic_source", "real_parameters"]
