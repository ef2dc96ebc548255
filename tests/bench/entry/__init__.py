"""The parts of bench-entry."""
