"""The disk cache of compiled modules.

An entry is a module's text, with the log of everything that its compilation read. It is used only
if replaying that log against the running program gives the same answers. Entries are disposable:
any that cannot be read, or written, is simply compiled again.
"""

from s2s.calling.cache.entries import Compiled, Estimate, entries, key_for, store
from s2s.calling.cache.loader import load

__all__ = ["Compiled", "Estimate", "entries", "key_for", "load", "store"]
