# The longer checks of leak detection, which docs/leaks.md describes.
LEAK_MINUTES ?= 35

.PHONY: leak-scores leak-services week

leak-scores: $(BUILD)/unit-tests
	LEAK_SEEDS=200 $< precision_and_recall

week: $(BUILD)/unit-tests
	WEEK_WORKERS=13000 WEEK_STEP_MS=10000 $< a_week_keeps_the_budget

# Needs go, a JDK and node.
leak-services: all
	go build -o $(BUILD)/services/shop tests/bench/services/shop.go
	javac -d $(BUILD)/services tests/bench/services/Shop.java
	$(RM) $(BUILD)/services/events.jsonl
	$(BUILD)/memgov run --backend proc --events $(BUILD)/services/events.jsonl -- \
		python3 tests/bench/services/drive.py $(BUILD)/services $(LEAK_MINUTES) $(BUILD)/services
	python3 tests/bench/services/judge.py $(BUILD)/services
