"""Rules for `scipy.spatial.distance`."""
