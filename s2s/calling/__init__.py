"""A derivative as a callable: choosing a version for each call, pickling, and the cache."""
