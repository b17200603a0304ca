"""Rules for the `numpy` namespace, beyond those that nearly every model needs."""
