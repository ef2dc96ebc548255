# Benchmarks, and checks against real programs. The pages in docs/ have their methods and figures.

### Benchmarks: side by side (BENCH_OPTIONS goes to the script)
REVISION ?= 920d907
RELEASE_BUILD := $(BUILD)/release
.PHONY: bench bench-release

## bench: memgov beside its peers, in one guest; the plot goes to build/bench/
bench: all programs
	scripts/guest --install --memory 2048 --timeout 3600 --out $(BUILD)/bench -- tests/bench/bench-peers $(BENCH_OPTIONS)

## bench-release: this build beside REVISION, in 3 minutes; BENCH_OPTIONS='--rounds 1' shortens it
bench-release: all programs
	$(RM) -r $(RELEASE_BUILD)/old $(RELEASE_BUILD)/new
	tests/bench/install-revision $(REVISION) $(RELEASE_BUILD)/sources $(RELEASE_BUILD)/old \
		CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' CFLAGS='$(CFLAGS)' LDFLAGS='$(LDFLAGS)'
	$(MAKE) -s install DESTDIR=$(RELEASE_BUILD)/new
	scripts/guest --memory 2048 --timeout 3600 -- \
		tests/bench/bench-release $(RELEASE_BUILD)/old $(RELEASE_BUILD)/new $(BENCH_OPTIONS)

## bench-scan: how long `scan` takes for 100 services, in the guest
.PHONY: bench-scan
bench-scan: all programs
	scripts/guest --install -- tests/bench/bench-scan $(BUILD)/tests/hog

### Benchmarks: memgov's own cost
.PHONY: bench-cost-crowd bench-cost-pool bench-cost-start

## bench-cost-crowd: `run` with 1,000 sleeping workers and a few leakers, on this host
bench-cost-crowd: all programs
	tests/bench/bench-cost crowd $(BUILD)

## bench-cost-pool: the daemon with a pool of 1,300 workers, beside systemd-oomd, in the guest
bench-cost-pool: all programs
	scripts/guest --install --memory 2048 --timeout 300 -- tests/bench/bench-cost pool

## bench-cost-start: what `run` adds to `true`, on this host, which should be idle
bench-cost-start: all static
	tests/bench/bench-cost start $(BUILD) build/static

### Benchmarks: real services and CI lines, with and without memgov
HARMLESS_PACKAGES := python3-gevent,nginx,apache2-bin,puma,nodejs,postgresql,default-jre-headless
HARMLESS_CLASSES := $(BUILD)/harmless
LINE_TOOLS := $(abspath $(BUILD))/line-tools
.PHONY: harmless harmless-services harmless-lines

## harmless: the two below, one after the other
harmless:
	$(MAKE) harmless-services
	$(MAKE) harmless-lines

$(LINE_TOOLS)/.guestignore:
	micromamba create -y -q -p $(LINE_TOOLS)/conda -c conda-forge sccache
	npm install --silent --prefix $(LINE_TOOLS) jest@30
	/usr/bin/python3 -m venv $(LINE_TOOLS)/venv
	$(LINE_TOOLS)/venv/bin/pip install --quiet pytest-xdist scikit-build-core
	touch $@

## harmless-lines: 11 CI lines, on this host; needs micromamba, npm, go, mvn, cargo, cmake, g++ and GNU parallel
harmless-lines: all $(LINE_TOOLS)/.guestignore
	PATH=$(LINE_TOOLS)/venv/bin:$(LINE_TOOLS)/node_modules/.bin:$$PATH:$(LINE_TOOLS)/conda/bin \
		tests/bench/bench-lines $(BENCH_OPTIONS)

## harmless-services: 15 services through their reloads and upgrades, in the guest; needs a JDK
harmless-services: all
	javac --release 17 -d $(HARMLESS_CLASSES) tests/bench/harmless/files/Hello.java
	scripts/guest --install --memory 2048 --timeout 3600 --packages $(HARMLESS_PACKAGES) -- \
		env CLASSES=/job/$(HARMLESS_CLASSES) tests/bench/bench-harmless $(BENCH_OPTIONS)

### Benchmarks: the entry point of a container
ENTRY := $(BUILD)/entry
ENTRY_TOOLS := $(BUILD)/entry-tools
.PHONY: bench-entry test-entry-point

## test-entry-point: `run` as PID 1 in a cgroup like a pod's, without an engine
test-entry-point:
	GUEST_OPTIONS="-t 120 $$GUEST_OPTIONS" scripts/test-system guest tests/system/guest/test_entry_point.py -m slow

$(ENTRY_TOOLS)/.guestignore:
	npm install --silent --prefix $(ENTRY_TOOLS) pm2@6
	touch $@

## bench-entry: 50 restarts of three servers under Podman, beside pm2 and the OOM killer; needs go and npm
bench-entry: static $(ENTRY_TOOLS)/.guestignore
	CGO_ENABLED=0 go build -ldflags=-s -o $(ENTRY)/server tests/bench/entry/server.go
	cp $(BUILD)/static/memgov $(ENTRY)/
	scripts/guest -m 2048 -t 1200 -p podman,crun,docker.io,nodejs,busybox-static -d $(ENTRY_TOOLS) -- \
		tests/bench/bench-entry $(ENTRY) $(ENTRY_TOOLS) $(BENCH_OPTIONS)

### Benchmarks: builds
BENCH_BUILDS := $(addprefix bench-builds-,sim mixed cxx plenty)
.PHONY: bench-builds $(BENCH_BUILDS)

## bench-builds: the four below
bench-builds: $(BENCH_BUILDS)

## bench-builds-sim: simulated builds under the real core
bench-builds-sim: $(BUILD)/unit-tests
	SIM_REPORT=1 $< sim/builds | grep largest

## bench-builds-mixed: large and small jobs that allocate and sleep, on both back ends
bench-builds-mixed: all programs
	tests/bench/bench-builds mixed --backend proc
	scripts/guest -m 2048 -t 900 -- tests/bench/bench-builds mixed --backend cgroup

## bench-builds-cxx: a real C++ build in a tight budget, in the guest; needs micromamba
bench-builds-cxx: all $(BUILD_TOOLS)/.guestignore
	scripts/guest -m 2048 -t 1800 -p g++,googletest -d $(BUILD_TOOLS) -- \
		tests/bench/bench-builds cxx --tools $(BUILD_TOOLS)/bin

## bench-builds-plenty: the same build with memory to spare, on this host; needs g++ and googletest
bench-builds-plenty: all
	tests/bench/bench-builds plenty --backend proc

### Benchmarks: leak detection
LEAK_MINUTES ?= 35

.PHONY: auto-scores auto-servers leak-scores leak-services week

## auto-scores: workers.high = auto on generated fleets and recorded services
auto-scores: $(BUILD)/unit-tests
	AUTO_SEEDS=$(or $(AUTO_SEEDS),20) $< auto_scores

## auto-servers: the same on leaking gunicorn and Node workers, on this host; needs node
auto-servers: all programs
	scripts/test-system host tests/system/host/test_auto_high.py -m slow

## leak-scores: precision and recall on simulated workers
leak-scores: $(BUILD)/unit-tests
	LEAK_SEEDS=200 $< precision_and_recall

## week: a simulated week of 13,000 workers
week: $(BUILD)/unit-tests
	WEEK_WORKERS=13000 WEEK_STEP_MS=10000 $< a_week_keeps_the_budget

## leak-services: real services, sound and leaking, for LEAK_MINUTES; needs go, a JDK and node
leak-services: all
	go build -o $(BUILD)/services/shop tests/bench/services/shop.go
	javac -d $(BUILD)/services tests/bench/services/Shop.java
	$(RM) $(BUILD)/services/events.jsonl
	$(BUILD)/memgov run --backend proc --events $(BUILD)/services/events.jsonl -- \
		python3 tests/bench/services/drive.py $(BUILD)/services $(LEAK_MINUTES) $(BUILD)/services
	python3 tests/bench/services/judge.py $(BUILD)/services

### Benchmarks: fleets of units
FLEET_LEAK_SECONDS ?= 150
FLEET_TIMEOUT ?= 1200
FLEET_PYTHON := env PYTHONPATH=tests/bench python3
SALT_VERSION := 3008.4
SALT_VENV ?= $(abspath $(BUILD))/salt-$(SALT_VERSION)

.PHONY: fleet salt test-salt

# Static, since 1,300 of them start under emulation.
$(BUILD)/tests/stand-in: tests/bench/fleet/stand-in.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -static -D_GNU_SOURCE -Wall -Wextra $(WERROR) -o $@ $<

## fleet: 1,300 units in the guest, some of which leak
fleet: all $(BUILD)/tests/stand-in
	scripts/guest -i -m 4096 -t $(FLEET_TIMEOUT) -- \
		$(FLEET_PYTHON) tests/bench/fleet/units.py $(BUILD)/tests/stand-in $(FLEET_LEAK_SECONDS)

# The guest has Debian's Python, so the environment is made with that.
$(SALT_VENV)/bin/salt:
	/usr/bin/python3 -m venv $(SALT_VENV)
	$(SALT_VENV)/bin/pip install --quiet salt==$(SALT_VERSION)

## salt: a real Salt master and its proxies in the guest
salt: all $(SALT_VENV)/bin/salt
	scripts/guest -i -m 4096 -t $(FLEET_TIMEOUT) -d $(SALT_VENV) -- $(FLEET_PYTHON) tests/bench/fleet/proxies.py $(SALT_VENV)

## test-salt: the Salt presets against a real master, minion and deltaproxy; SALT_VERSION may be set
test-salt: all $(SALT_VENV)/bin/salt
	SALT_VENV=$(SALT_VENV) scripts/test-system host tests/system/host/test_salt.py -m slow
	scripts/guest -i -m 2048 -t $(FLEET_TIMEOUT) -d $(SALT_VENV) -- $(FLEET_PYTHON) tests/bench/fleet/minion.py $(SALT_VENV)

### Benchmarks: paging out cold memory
.PHONY: bench-reclaim

$(BUILD)/reclaim/orders.jsonl: tests/bench/reclaim/orders.py
	@mkdir -p $(@D)
	/usr/bin/python3 $< >$@.new && mv $@.new $@

## bench-reclaim: reclaim.continuous beside senpai's rule and no reclaim, on three services, in 5 minutes
bench-reclaim: all $(BUILD)/reclaim/orders.jsonl
	scripts/guest --install --memory 2048 --timeout 480 --packages $(HARMLESS_PACKAGES) --out $(BUILD)/reclaim/out -- \
		tests/bench/bench-reclaim $(BUILD)/reclaim/orders.jsonl $(BENCH_OPTIONS)

### Benchmarks: OpenTofu plans (they need micromamba; ALIASES, BUDGET, MODES and SLOW_CLOCK may be set)
TERRAFORM_RUNS := terraform-equal terraform-true-clock terraform-file terraform-no-swap
.PHONY: terraform $(TERRAFORM_RUNS) gate

## terraform: the four below, in the guest
terraform: $(TERRAFORM_RUNS)

## terraform-equal: a plan far above its budget with and without memgov, in the same RAM with zram
terraform-equal: ALIASES = 17
terraform-equal: BUDGET = 1G
terraform-equal: MODES = zram plain
## terraform-true-clock: the same at half the size, on the true clock
terraform-true-clock: ALIASES = 8
terraform-true-clock: BUDGET = 512M
terraform-true-clock: MODES = zram plain
terraform-true-clock: SLOW_CLOCK = 1
## terraform-file: a larger plan with a swap file
terraform-file: ALIASES = 64
terraform-file: BUDGET = 2G
terraform-file: MODES = file
## terraform-no-swap: a plan that must fail for want of memory, then pass with the suggested budget
terraform-no-swap: ALIASES = 6
terraform-no-swap: BUDGET = 600M
terraform-no-swap: MODES = no-swap
terraform-no-swap: SLOW_CLOCK = 1
TERRAFORM_SECONDS ?= 7200
# Emulation is ten times slower than the host, and Terraform's deadlines and Go's timers know nothing of that.
SLOW_CLOCK ?= 10

$(TERRAFORM_RUNS): all
	tests/bench/terraform/case $(BUILD)/$@ 4.67.0 $(ALIASES)
	scripts/guest --memory 4096 --timeout $(TERRAFORM_SECONDS) --slow-clock $(SLOW_CLOCK) \
		--dir "$$(tests/bench/terraform/case --cache)" --out $(BUILD)/$@/out -- \
		tests/bench/terraform/bench $(BUILD)/$@ $(BUDGET) $(MODES)

## gate: check that `memgov report --baseline` tells a real regression from noise
gate: all
	tests/bench/terraform/gate $(BUILD)/memgov $(BUILD)/gate

### Benchmarks: the history
.PHONY: bench-history bench-history-cpu bench-suggest
HISTORY_PROGRAMS := $(BUILD)/tests/history-simulate $(BUILD)/tests/history-generate

$(BUILD)/tests/history-simulate: $(call objects,tests/bench/history/simulate.c tests/sim/history-host.c) $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/history-generate: $(call objects,tests/bench/history/generate.c tests/sim/trace.c)
	@$(LINK) -o $@ $^ -lm

## bench-history: its size after 30 simulated days, and the time that a report takes
bench-history: all $(HISTORY_PROGRAMS)
	$(FLEET_PYTHON) tests/bench/history/size.py $(BUILD)

## bench-history-cpu: what it adds to the daemon's CPU time for 1,300 units, in the guest
bench-history-cpu: all $(BUILD)/tests/stand-in
	scripts/guest -i -m 4096 -t $(FLEET_TIMEOUT) -- $(FLEET_PYTHON) tests/bench/history/cpu.py $(BUILD)/tests/stand-in

## bench-suggest: `suggest` against the rules of VPA and KRR; BITBRAINS may name a folder of those traces
bench-suggest: all $(HISTORY_PROGRAMS)
	$(FLEET_PYTHON) tests/bench/history/suggest.py $(BUILD) $(BITBRAINS)

### Benchmarks: relief
.PHONY: bench-relief
## bench-relief: what a JVM and a fragmented glibc heap give back under load, on this host; needs a JDK
bench-relief: all
	tests/bench/bench-relief $(BUILD)/memgov $(BENCH_OPTIONS)

### Benchmarks: connections
.PHONY: bench-connections
## bench-connections: requests lost to recycles, with and without busy = connections; needs node and go
bench-connections: all
	tests/bench/connections/bench-connections --memgov $(BUILD)/memgov
