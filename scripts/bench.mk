# make bench        memgov beside its peers, in one guest; BENCH_OPTIONS goes to scripts/bench-peers

.PHONY: bench
bench: all programs
	scripts/guest --install --memory 2048 --timeout 1200 -- scripts/bench-peers $(BENCH_OPTIONS)
