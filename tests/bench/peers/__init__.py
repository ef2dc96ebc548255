"""The parts of tests/bench/bench-peers."""
