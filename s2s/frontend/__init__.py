"""From Python source to untyped IR. Only this package knows libcst."""
