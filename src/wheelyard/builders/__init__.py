"""The ways to make a wheel. Whichever made it, it goes through the same split, audit and report."""
