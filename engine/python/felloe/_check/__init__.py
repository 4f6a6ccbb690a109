"""`python -m felloe check`."""
