"""Rules for `scipy.spatial.transform`."""
