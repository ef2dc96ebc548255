# Fleets in the guest; docs/fleets.md has the methods and the figures.
FLEET_LEAK_SECONDS ?= 150
FLEET_TIMEOUT ?= 1200
SALT_VERSION := 3008.4
SALT_VENV ?= $(abspath $(BUILD))/salt-$(SALT_VERSION)

.PHONY: fleet salt

# Static, since 1,300 of them start under emulation.
$(BUILD)/tests/stand-in: tests/bench/fleet/stand-in.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -static -D_GNU_SOURCE -Wall -Wextra $(WERROR) -o $@ $<

fleet: all $(BUILD)/tests/stand-in
	scripts/guest -i -m 4096 -t $(FLEET_TIMEOUT) -- \
		env PYTHONPATH=tests/bench python3 tests/bench/fleet/units.py $(BUILD)/tests/stand-in $(FLEET_LEAK_SECONDS)

# The guest has Debian's Python, so the environment is made with that.
$(SALT_VENV)/bin/salt:
	/usr/bin/python3 -m venv $(SALT_VENV)
	$(SALT_VENV)/bin/pip install --quiet salt==$(SALT_VERSION)

salt: all $(SALT_VENV)/bin/salt
	scripts/guest -i -m 4096 -t $(FLEET_TIMEOUT) -d $(SALT_VENV) -- env PYTHONPATH=tests/bench python3 tests/bench/fleet/proxies.py $(SALT_VENV)
