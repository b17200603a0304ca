"""What Python means: calls, objects, containers, loops and operators."""
