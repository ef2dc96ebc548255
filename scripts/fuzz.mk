# make fuzz         runs each libFuzzer target tests/fuzz/NAME.c for FUZZ_SECONDS; `make fuzz-NAME` runs one
# It needs clang and libclang-rt-dev. Seeds are in tests/fuzz/seeds/NAME/; what a run finds goes to build/fuzz/.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 30
FUZZ_BUILD := build/fuzz
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(SOURCES:%.c=$(FUZZ_BUILD)/%.o)
FUZZ_ARCHIVE := $(FUZZ_BUILD)/libmemgov.a

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ_BUILD)/%
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=30 -verbosity=0 -print_final_stats=1 -artifact_prefix=$<- \
		$<.corpus $(wildcard tests/fuzz/seeds/$*)

$(FUZZ_NAMES:%=$(FUZZ_BUILD)/%): $(FUZZ_BUILD)/%: $(FUZZ_BUILD)/tests/fuzz/%.o $(FUZZ_ARCHIVE)
	@$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

$(FUZZ_ARCHIVE): $(FUZZ_OBJECTS)
	@$(RM) $@
	@$(AR) rcs $@ $^

$(FUZZ_BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "FUZZ_CC $<"
	@$(FUZZ_CC) -std=gnu11 $(DEFINES) $(INCLUDES) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_NAMES:%=$(FUZZ_BUILD)/tests/fuzz/%.d)
