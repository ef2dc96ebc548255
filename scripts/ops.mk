# `memgov top` is a second program, so that the daemon does not load ncurses.

# Its own flags would define _XOPEN_SOURCE, which _GNU_SOURCE covers.
CURSES_INCLUDES := $(shell $(PKG_CONFIG) --cflags-only-I ncursesw)
TOP_OBJECTS := $(call objects,$(TOP_SOURCES))

.PHONY: install-ops
all: $(BUILD)/memgov-top
install: install-ops

$(TOP_OBJECTS): private INCLUDES += $(CURSES_INCLUDES)
$(BUILD)/memgov-top: $(TOP_OBJECTS) $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LDLIBS) $(shell $(PKG_CONFIG) --libs ncursesw)

programs: $(BUILD)/tests/metrics-sample
$(BUILD)/tests/metrics-sample: $(BUILD)/tests/data/metrics/sample.o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LDLIBS)

install-ops: all
	install -D -m 755 $(BUILD)/memgov-top $(DESTDIR)$(PREFIX)/libexec/memgov/memgov-top
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/memgov docs/memgov.rules.yml
