# The targets of the static program. flags.mk says how it is built.

STATIC_BUILD := build/static$(if $(ARCH),-$(ARCH))

### The static program
.PHONY: static

## static: one self-contained program, build/static/memgov; with ARCH=arm64 or armhf, in build/static-ARCH/
static:
	@$(MAKE) --no-print-directory BUILD=$(STATIC_BUILD) all
