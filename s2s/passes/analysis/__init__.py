"""Facts about the IR that several passes need. Nothing here changes it."""
