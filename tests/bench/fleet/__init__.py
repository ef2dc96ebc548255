"""Benchmarks of many units."""
