"""Finished jobs, kept for as long as their inputs stay the same."""
