"""Works out what a function's parameters can be from how it uses them, never from their names."""
