# make faults       injects FAULTS faults, chosen by SEED, into the daemon on a real kernel
# make soak         has the daemon recycle RECYCLES workers, and checks that nothing piles up

FAULTS ?= 1000
RECYCLES ?= 10000
SEED ?= 1

programs: $(BUILD)/tests/failing-malloc.so
$(BUILD)/tests/failing-malloc.so: tests/system/preload/failing-malloc.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -shared -fPIC -o $@ $<

.PHONY: faults soak
faults:
	GUEST_OPTIONS="-t 7200 $$GUEST_OPTIONS" scripts/test-system guest tests/system/guest/test_faults.py -s -k any_fault --faults=$(FAULTS) --seed=$(SEED)

soak:
	GUEST_OPTIONS="-t 7200 $$GUEST_OPTIONS" scripts/test-system guest tests/system/guest/test_faults.py -s -k piles_up --recycles=$(RECYCLES)
