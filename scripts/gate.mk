# Holds the gate of `memgov report` to a real regression. It needs micromamba; see docs/recordings.md.
.PHONY: gate
gate: all
	tests/bench/terraform/gate $(BUILD)/memgov $(BUILD)/gate
