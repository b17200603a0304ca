"""From IR to the text of a Python module. Only this package knows black."""
