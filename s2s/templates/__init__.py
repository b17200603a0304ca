"""The files of the top-level `templates/`: the teaching page, and the skeleton of a module.

A wheel holds copies of them here. A checkout holds links to them.
"""

from importlib.resources import files


def template(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
