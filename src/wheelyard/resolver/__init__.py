"""Choosing packages for a machine, and fetching them."""
