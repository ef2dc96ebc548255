# Builds and batches; docs/builds.md has the figures. The C++ build needs g++ and googletest from Debian,
# and the newer make and ninja come from conda-forge, through micromamba.

BUILD_TOOLS := $(abspath $(BUILD))/build-tools
BENCH_BUILDS := $(addprefix bench-builds-,sim mixed cxx plenty)
.PHONY: test-builds bench-builds $(BENCH_BUILDS)
bench-builds: $(BENCH_BUILDS)

$(BUILD_TOOLS)/.guestignore:
	micromamba create -y -q -p $(BUILD_TOOLS) -c conda-forge make=4.4.1 ninja=1.13.2
	touch $@

# The presets against make 4.4, ninja 1.13 and cargo, and the slower tests of the cache and of pools.
test-builds: $(BUILD_TOOLS)/.guestignore
	BUILD_TOOLS=$(BUILD_TOOLS)/bin scripts/test-system host tests/system/host/test_jobs.py -m slow

bench-builds-sim: $(BUILD)/unit-tests
	SIM_REPORT=1 $< sim/builds | grep largest

bench-builds-mixed: all programs
	tests/bench/bench-builds mixed --backend proc
	scripts/guest -m 2048 -t 900 -- tests/bench/bench-builds mixed --backend cgroup

bench-builds-cxx: all $(BUILD_TOOLS)/.guestignore
	scripts/guest -m 2048 -t 1800 -p g++,googletest -d $(BUILD_TOOLS) -- \
		tests/bench/bench-builds cxx --tools $(BUILD_TOOLS)/bin

bench-builds-plenty: all
	tests/bench/bench-builds plenty --backend proc
