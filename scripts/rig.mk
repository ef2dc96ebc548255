# What scripts/lint and scripts/test-system need to know of the build.
export BUILD

.PHONY: tidy-flags
tidy-flags:
	@:$(info -std=gnu11 $(subst ',,$(DEFINES)) $(INCLUDES) -Itests $(CPPFLAGS))
