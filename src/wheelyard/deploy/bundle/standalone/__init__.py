"""A bundle's install.py. It runs on the other machine, on Python 3.10 or later, without wheelyard."""
