# The workload programs of the system tests.
BUILD ?= build

.PHONY: system-programs
system-programs: $(patsubst tests/system/programs/%.c,$(BUILD)/tests/%,$(wildcard tests/system/programs/*.c))

$(BUILD)/tests/hog $(BUILD)/tests/pool: tests/system/programs/steps.h

# How scripts/lint parses C.
.PHONY: tidy-flags
tidy-flags:
	@:$(info $(filter -D% -I% -std=%,-std=gnu11 -D_GNU_SOURCE -Idaemon -Itests $(CPPFLAGS) $(CFLAGS)))
