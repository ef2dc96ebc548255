"""The parts of bench-reclaim."""
