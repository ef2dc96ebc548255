"""The throwaway QEMU guest behind scripts/guest."""
