"""What wheels are built for and installed on: targets, Pythons and machines."""
