"""Building, formatting and testing felloe's Java code."""
