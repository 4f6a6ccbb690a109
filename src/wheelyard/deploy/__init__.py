"""From an index to a machine: probe, choose, install, bundle."""
