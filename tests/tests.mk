# Tests and static checks.

# scripts/lint and scripts/test-system read it.
export BUILD

### Tests
.PHONY: programs unit test lint tidy-flags
TEST_PROGRAMS := $(patsubst tests/system/programs/%.c,$(BUILD)/tests/%,$(wildcard tests/system/programs/*.c))

## programs: build the programs that the system tests start
programs: $(TEST_PROGRAMS) $(BUILD)/tests/failing-malloc.so $(BUILD)/tests/leaky-accept.so $(BUILD)/tests/metrics-sample

$(TEST_PROGRAMS): $(BUILD)/tests/%: tests/system/programs/%.c $(wildcard tests/system/programs/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -pthread -D_GNU_SOURCE -Wall -Wextra $(WERROR) -o $@ $<

$(BUILD)/tests/%.so: tests/system/preload/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -shared -fPIC -o $@ $<

$(BUILD)/tests/metrics-sample: $(BUILD)/tests/data/metrics/sample.o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LDLIBS)

# The program of an earlier release, for the test of upgrades.
programs: $(BUILD)/release-920d907/memgov
$(BUILD)/release-920d907/memgov: tests/data/release-920d907/build
	@$< $@

$(BUILD)/tests/%.o: private INCLUDES += -Itests
$(BUILD)/unit-tests: $(call objects,tests/unit/*.c tests/sim/*.c) $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LDLIBS) -lcunit

## unit: the unit tests and simulations; ONLY=name picks some
unit: $(BUILD)/unit-tests
	$< $(ONLY)

# The system tests mostly wait, so the unit tests run meanwhile, and this image is built.
TRIXIE := --release trixie --minimal

## test: those, and the system tests on this host and in the guest
test: all programs static
	{ nice $(MAKE) -s unit >$(BUILD)/unit.log 2>&1 && nice scripts/guest $(TRIXIE) --image-only; } & \
		scripts/test-system; system=$$?; wait $$!; others=$$?; cat $(BUILD)/unit.log; exit $$((system | others))
	GUEST_OPTIONS="$$GUEST_OPTIONS $(TRIXIE)" scripts/test-system guest -m later_systemd
	for argument in psi=0 cgroup_disable=memory; do \
		GUEST_OPTIONS="$$GUEST_OPTIONS -a $$argument" scripts/test-system guest tests/system/guest/test_fallbacks.py || exit; \
	done

## lint: formatting, static analysis and the layers
lint: all
	scripts/lint

## tidy-flags: print the compiler flags that clang-tidy needs
tidy-flags:
	@:$(info -std=gnu11 $(subst ',,$(DEFINES)) $(INCLUDES) -Itests $(CPPFLAGS))

### Longer tests, which `make test` leaves out
.PHONY: test-init test-64m test-slow-in-guest test-6.12 test-trixie test-small test-builds test-package test-libcgroup3 faults soak
BUILD_TOOLS := $(abspath $(BUILD))/build-tools
FAULTS ?= 1000
RECYCLES ?= 10000
SEED ?= 1

## test-slow-in-guest: on cgroups, the tests that `make test` runs only on the proc back end
test-slow-in-guest:
	scripts/test-system guest -m slow_in_guest

## test-6.12: the guest's system tests on Linux 6.12
test-6.12:
	GUEST_OPTIONS='-k 6.12' scripts/test-system guest

## test-trixie: the guest's system tests on Debian 13, with systemd 257
test-trixie:
	GUEST_OPTIONS="--release trixie $$GUEST_OPTIONS" scripts/test-system guest -m 'later_systemd or not slow'

## test-small: in a guest with 128 MiB: the tests made for it, and those of `run` that fit
test-small:
	GUEST_OPTIONS='-m 128 -a mem=128M' scripts/test-system guest tests/system/guest/test_small.py tests/system/both/test_run.py

## test-init: the daemon under BusyBox's init and OpenRC; it downloads Debian's openrc and dbus-daemon
test-init: static programs
	for name in daemon openrc no-memory; do tests/init/run $$name || exit; done

## test-64m: 100 recycles in a guest of 64 MiB, with the daemon's memory and disk writes
test-64m: static programs
	tests/init/run small RECYCLES=100 IDLE_SECONDS=30

$(BUILD_TOOLS)/.guestignore:
	micromamba create -y -q -p $(BUILD_TOOLS) -c conda-forge make=4.4.1 ninja=1.13.2
	touch $@

## test-builds: the presets on make 4.4, ninja 1.13 and cargo, and slow tests of jobs; needs micromamba
test-builds: $(BUILD_TOOLS)/.guestignore
	BUILD_TOOLS=$(BUILD_TOOLS)/bin scripts/test-system host tests/system/host/test_jobs.py -m slow

PRESET_PACKAGES := gunicorn uwsgi-core uwsgi-plugin-python3 php-fpm python3-celery python3-redis puma unicorn nginx \
	apache2-bin nodejs ruby-sidekiq supervisor redis-server python3-venv
UVICORN_VENV ?= $(abspath $(BUILD))/uvicorn
$(UVICORN_VENV)/bin/uvicorn:
	/usr/bin/python3 -m venv $(UVICORN_VENV)
	$(UVICORN_VENV)/bin/pip install --quiet 'uvicorn>=0.30'

## test-presets: each server's preset under load, on this host; prints the manual's table; needs PRESET_PACKAGES
.PHONY: test-presets
test-presets: $(UVICORN_VENV)/bin/uvicorn
	@dpkg-query --show $(PRESET_PACKAGES) >/dev/null || { echo 'Install these: $(PRESET_PACKAGES)'; exit 1; }
	$(RM) $(BUILD)/presets.md
	UVICORN=$< scripts/test-system host tests/system/host/test_server_presets.py tests/system/host/test_scan.py -m slow
	@cat $(BUILD)/presets.md

# Only what a test needs, since the guest's image has no JDK.
$(BUILD)/jdk/.guestignore: tests/system/apps/relief/Service.java
	$(RM) -r $(@D)
	jlink --add-modules jdk.jcmd --output $(@D)
	javac -d $(@D)/classes $<
	touch $@

## test-relief: relief with real JVMs, on this host and from the service's sandbox; needs a JDK
.PHONY: test-relief
test-relief: $(BUILD)/jdk/.guestignore
	GUEST_OPTIONS="-d $(BUILD)/jdk:/opt/jdk $$GUEST_OPTIONS" scripts/test-system -m slow \
		tests/system/host/test_relief.py tests/system/guest/test_relief.py

## test-walk-through: the README's walk-through on eight real services, and PostgreSQL past its budget, in the guest
.PHONY: test-walk-through
test-walk-through:
	GUEST_OPTIONS="-p $(HARMLESS_PACKAGES) $$GUEST_OPTIONS" scripts/test-system guest -m slow -s \
		tests/system/guest/test_walk_through.py tests/system/guest/test_scan.py

## test-container-hosts: the daemon with real Docker and Podman, in the guest
.PHONY: test-container-hosts
test-container-hosts:
	GUEST_OPTIONS="-p podman,crun,docker.io,nodejs,busybox-static $$GUEST_OPTIONS" scripts/test-system guest tests/system/guest/test_real_engines.py tests/system/guest/test_containers.py -m slow

## test-continuous: reclaim.continuous with zram, zswap, a disk and no swap, in the guest
.PHONY: test-continuous
test-continuous:
	for options in '' '$(TRIXIE) --kernel generic'; do \
		GUEST_OPTIONS="$$GUEST_OPTIONS $$options" scripts/test-system guest tests/system/guest/test_continuous.py -m 'slow or not slow' || exit; \
	done

## test-lock: replicas that take turns through a real etcd; needs etcd-server and etcd-client
.PHONY: test-lock
test-lock:
	scripts/test-system host tests/system/host/test_lock_etcd.py -m slow -s

## test-package: install, upgrade, remove and purge the package in a fresh guest
test-package: package
	scripts/test-package life

## test-libcgroup3: the cgroup back end on Debian 13's libraries; needs patchelf
test-libcgroup3: package-trixie
	scripts/test-package libcgroup3

## faults: inject FAULTS faults, chosen by SEED, into the daemon
faults:
	GUEST_OPTIONS="-t 7200 $$GUEST_OPTIONS" scripts/test-system guest tests/system/guest/test_faults.py -s -k any_fault --faults=$(FAULTS) --seed=$(SEED)

## soak: have the daemon recycle RECYCLES workers, and check that nothing piles up
soak:
	GUEST_OPTIONS="-t 7200 $$GUEST_OPTIONS" scripts/test-system guest tests/system/guest/test_faults.py -s -k piles_up --recycles=$(RECYCLES)

### Fuzzing (needs clang and libclang-rt-dev)
# Seeds are in tests/fuzz/seeds/NAME/; what a run finds goes to build/fuzz/.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 30
FUZZ_BUILD := build/fuzz
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(SOURCES:%.c=$(FUZZ_BUILD)/%.o)
FUZZ_ARCHIVE := $(FUZZ_BUILD)/libmemgov.a

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)

## fuzz: each libFuzzer target, for FUZZ_SECONDS
fuzz: $(FUZZ_NAMES:%=fuzz-%)

## fuzz-NAME: only tests/fuzz/NAME.c
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ_BUILD)/%
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=30 -verbosity=0 -print_final_stats=1 -artifact_prefix=$<- \
		$<.corpus $(wildcard tests/fuzz/seeds/$*)

$(FUZZ_NAMES:%=$(FUZZ_BUILD)/%): $(FUZZ_BUILD)/%: $(FUZZ_BUILD)/tests/fuzz/%.o $(FUZZ_ARCHIVE)
	@$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

$(FUZZ_ARCHIVE): $(FUZZ_OBJECTS) $(FUZZ_BUILD)/$(BUILD)/presets.o
	@$(RM) $@
	@$(AR) rcs $@ $^

$(FUZZ_BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "FUZZ_CC $<"
	@$(FUZZ_CC) -std=gnu11 $(DEFINES) $(INCLUDES) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_NAMES:%=$(FUZZ_BUILD)/tests/fuzz/%.d)
