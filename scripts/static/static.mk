# The targets of the static program. flags.mk says how it is built.

STATIC_BUILD := build/static$(if $(ARCH),-$(ARCH))

### The static program
.PHONY: static test-static test-static-cross

## static: one self-contained program, build/static/memgov; with ARCH=arm64 or armhf, in build/static-ARCH/
static:
	@$(MAKE) --no-print-directory BUILD=$(STATIC_BUILD) all

## test-static: the unit tests and all system tests, on the static program
test-static:
	$(MAKE) BUILD=build/static unit
	BUILD=build/static scripts/test-system

CROSS_ARCHES ?= arm64 armhf
EMULATOR_arm64 := qemu-aarch64
EMULATOR_armhf := qemu-arm

define test_cross
$(MAKE) BUILD=build/static-$(1) all build/static-$(1)/unit-tests
$(EMULATOR_$(1)) build/static-$(1)/unit-tests tests/unit/
scripts/test-system host tests/system/host/test_static.py -m slow -k $(1)

endef

## test-static-cross: for arm64 and armhf, under qemu-user: the unit tests, and `run` on a leaking pool
test-static-cross:
	scripts/setup cross
	$(foreach arch,$(CROSS_ARCHES),$(call test_cross,$(arch)))
