"""What runs on the target's Python, with only the standard library of Python 3.10."""
