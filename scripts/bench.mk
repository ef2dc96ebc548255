# make bench        memgov beside its peers, in one guest; BENCH_OPTIONS goes to tests/bench/bench-peers
# It prints the tables of docs/benchmarks.md, and leaves the plot in build/bench/.

.PHONY: bench
bench: all programs
	scripts/guest --install --memory 2048 --timeout 3600 --out $(BUILD)/bench -- tests/bench/bench-peers $(BENCH_OPTIONS)
