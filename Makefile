# `make` builds build/memgov; `make help` lists the other targets.
# SANITIZE=1 builds with ASan and UBSan, into a directory of its own.

VERSION := 0.1.0
PREFIX ?= /usr/local
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
WERROR ?= -Werror
.DEFAULT_GOAL := all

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
STATIC_SOURCES := $(wildcard daemon/linux/static/*.c)
SOURCES := $(filter-out daemon/main.c $(TOP_SOURCES) $(STATIC_SOURCES),$(sort $(shell find daemon -name '*.c')))
DATA := daemon/data

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
OBJECTS := $(call objects,$(SOURCES)) $(BUILD)/presets.o
ARCHIVE := $(BUILD)/libmemgov.a
TOP_OBJECTS := $(call objects,$(TOP_SOURCES))
TOP := $(BUILD)/memgov-top

# The static program is built in build/static or build/static-ARCH, and whatever is built there is built its way.
ifneq ($(filter build/static build/static-%,$(BUILD)),)
include scripts/static/flags.mk
endif

### Build
.PHONY: all clean help FORCE

## all: memgov and memgov-top, in build/; with SANITIZE=1, in build/sanitize/ with ASan and UBSan
all: $(BUILD)/memgov $(TOP)

# A change of flags, PREFIX included, rebuilds everything.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(subst ',,$(COMPILE))' | cmp -s - $@ || echo '$(subst ',,$(COMPILE))' >$@

$(BUILD)/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

# It is written every time, and replaced if it differs, since no date shows that a preset was removed.
$(BUILD)/presets.c: FORCE
	@mkdir -p $(@D)
	@scripts/embed-presets policies/*.ini >$@.$$$$ && if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

$(BUILD)/presets.o: $(BUILD)/presets.c daemon/policy/preset.h $(BUILD)/flags
	@$(COMPILE) -c -o $@ $<

$(ARCHIVE): $(OBJECTS)
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/memgov: $(BUILD)/daemon/main.o $(OBJECTS)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(LDLIBS)

# Its own flags would define _XOPEN_SOURCE, which _GNU_SOURCE covers.
CURSES_INCLUDES := $(shell $(PKG_CONFIG) --cflags-only-I ncursesw)
$(TOP_OBJECTS): private INCLUDES += $(CURSES_INCLUDES)
$(BUILD)/memgov-top: $(TOP_OBJECTS) $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LDLIBS) $(shell $(PKG_CONFIG) --libs ncursesw)

## clean: remove what was built
clean:
	$(RM) -r $(BUILD)

# In the makefiles, "### TITLE" opens a group, and "## TARGET: TEXT" describes a target.
## help: this list
help:
	@awk '/^### / { printf "%s%s\n", groups++ ? "\n" : "", substr($$0, 5) } \
		/^## / { i = index($$0, ": "); printf "  %-20s %s\n", substr($$0, 4, i - 4), substr($$0, i + 2) }' \
		$(filter-out %.d,$(MAKEFILE_LIST))

include scripts/static/static.mk scripts/install.mk tests/tests.mk tests/bench/bench.mk
-include $(shell find $(BUILD)/daemon $(BUILD)/tests -name '*.d' 2>/dev/null)
