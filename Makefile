# make            build/memgov
# make test       unit tests, simulations and system tests; `make unit` is the quick part
# make install    honours PREFIX and DESTDIR
# SANITIZE=1 builds with ASan and UBSan, into a directory of its own.

VERSION := 0.1.0
PREFIX ?= /usr/local
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
WERROR ?= -Werror

ifdef SANITIZE
BUILD ?= build/sanitize
override CFLAGS += -U_FORTIFY_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all
endif
BUILD ?= build

LIBRARIES := libsystemd libcgroup inih jansson
DEFINES := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DMEMGOV_VERSION='"$(VERSION)"' -DMEMGOV_PREFIX='"$(PREFIX)"'
INCLUDES := -Idaemon $(shell $(PKG_CONFIG) --cflags $(LIBRARIES))
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wvla $(WERROR)
COMPILE = $(CC) -std=gnu11 -pthread $(DEFINES) $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS) -Wl,--as-needed
LDLIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lm

# `memgov top` is a second program, so that the daemon does not load ncurses. Only exec.c, which starts it, is in the first.
TOP_SOURCES := $(sort $(shell find daemon -path '*/top/*.c' ! -name exec.c))
SOURCES := $(filter-out daemon/main.c $(TOP_SOURCES),$(sort $(shell find daemon -name '*.c')))
DATA := daemon

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
OBJECTS := $(call objects,$(SOURCES))
ARCHIVE := $(BUILD)/libmemgov.a
TEST_PROGRAMS := $(patsubst tests/system/programs/%.c,$(BUILD)/tests/%,$(wildcard tests/system/programs/*.c))

.PHONY: all programs unit test lint clean FORCE
all: $(BUILD)/memgov
programs: $(TEST_PROGRAMS)

# A change of flags, PREFIX included, rebuilds everything.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(subst ',,$(COMPILE))' | cmp -s - $@ || echo '$(subst ',,$(COMPILE))' >$@

$(BUILD)/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

$(ARCHIVE): $(OBJECTS)
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/memgov: $(BUILD)/daemon/main.o $(OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

$(TEST_PROGRAMS): $(BUILD)/tests/%: tests/system/programs/%.c $(wildcard tests/system/programs/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -pthread -D_GNU_SOURCE -Wall -Wextra $(WERROR) -o $@ $<

$(BUILD)/tests/%.o: private INCLUDES += -Itests
$(BUILD)/unit-tests: $(call objects,tests/unit/*.c tests/sim/*.c) $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LDLIBS) -lcunit

unit: $(BUILD)/unit-tests
	$< $(ONLY)

test: all programs unit
	scripts/test-system
	for argument in psi=0 cgroup_disable=memory; do \
		GUEST_OPTIONS="$$GUEST_OPTIONS -a $$argument" scripts/test-system guest tests/system/guest/test_fallbacks.py || exit; \
	done

lint: all
	scripts/lint

clean:
	$(RM) -r $(BUILD)

-include $(wildcard scripts/*.mk)
-include $(shell find $(BUILD)/daemon $(BUILD)/tests -name '*.d' 2>/dev/null)
