"""felloe's CPU device. Only `figures` runs where wheelyard is installed."""
