"""GPU code in wheels: what runs where, and splitting it per compute capability."""
