"""The cibuildwheel builder."""
