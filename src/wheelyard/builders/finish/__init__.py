"""The last change to a wheel's bytes."""
