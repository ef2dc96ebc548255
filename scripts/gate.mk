# Holds the gate of `memgov report` to a real regression. It needs micromamba; see docs/recordings.md.
.PHONY: gate
gate: all
	scripts/gate $(BUILD)/memgov $(BUILD)/gate
