# How the static program is built: with the host's gcc, against Debian 13's libraries in a directory of their own.

STATIC_ARCH := $(or $(patsubst build/static-%,%,$(filter build/static-%,$(BUILD))),$(shell dpkg --print-architecture))
TRIPLET_amd64 := x86_64-linux-gnu
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_armhf := arm-linux-gnueabihf
TRIPLET := $(or $(TRIPLET_$(STATIC_ARCH)),$(error the static program is built on Debian, for amd64, arm64 or armhf, not for '$(STATIC_ARCH)'))

# A change to the script, as to its list of packages, gives a new directory.
SYSROOT ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/memgov/sysroots/$(STATIC_ARCH)-$(firstword $(shell cksum <scripts/static/sysroot))
SYSROOT_LIB := $(SYSROOT)/usr/lib/$(TRIPLET)

CFLAGS_amd64 := -fcf-protection
CFLAGS_arm64 := -mbranch-protection=standard
# Debian 13's libraries have a 64-bit time_t there.
CFLAGS_armhf := -D_TIME_BITS=64
NO_UNWINDING := -Wl,--no-eh-frame-hdr,-T,scripts/static/discard.ld
LDFLAGS_amd64 := -static-pie $(NO_UNWINDING) -Wl,-z,pack-relative-relocs
LDFLAGS_arm64 := -static-pie $(NO_UNWINDING)
# gcc cannot make a static program position-independent there.
LDFLAGS_armhf := -static

override CC := $(TRIPLET)-gcc
override AR := $(TRIPLET)-gcc-ar
$(if $(shell command -v $(CC)),,$(error $(CC) is missing; 'scripts/setup cross' installs it))
DEFINES += -DMEMGOV_STATIC
INCLUDES := -Idaemon -nostdinc -isystem $(shell $(CC) -print-file-name=include) \
	-isystem $(SYSROOT)/usr/include/$(TRIPLET) -isystem $(SYSROOT)/usr/include
override CFLAGS := -Oz -flto=auto -fPIE -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables \
	-fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=2 $(CFLAGS_$(STATIC_ARCH))
# glibc warns of each function that would load the host's shared libraries; see daemon/linux/static/.
override LDFLAGS = --sysroot=$(SYSROOT) -B$(SYSROOT_LIB) -L$(SYSROOT_LIB) $(LDFLAGS_$(STATIC_ARCH)) -s \
	-Wl,--gc-sections,-z,relro,-z,now,-z,noexecstack,--fatal-warnings,-Map=$@.map
ISOLATED := $(BUILD)/libsystemd.a $(BUILD)/libcgroup.a
LDLIBS := $(ISOLATED) -lcap -linih -ljansson -lzstd -lm

# They come first in every link, so that no archive is searched for what they define.
STATIC_OBJECTS := $(call objects,$(STATIC_SOURCES))
LINK += $(STATIC_OBJECTS)
# The libraries call these, which link-time optimisation cannot see.
$(STATIC_OBJECTS): private override CFLAGS += -fno-lto
# ncurses needs the terminal descriptions of a full system.
TOP :=

$(BUILD)/NOTICES: scripts/static/notices LICENSE $(BUILD)/flags
	@$< $(SYSROOT) $(VERSION) >$@.new
	@zstd -q -f -19 -o $@.zst $@.new
	@mv $@.new $@
$(BUILD)/daemon/linux/static/notices.o: $(BUILD)/NOTICES
# A compiler cache does not see what the assembler includes, so the checksum is part of the command.
$(BUILD)/daemon/linux/static/notices.o: private INCLUDES += -Wa,-I$(BUILD) -frandom-seed=$(firstword $(shell cksum <$(BUILD)/NOTICES))

# The program is linked again whenever these are made again.
PUBLIC_systemd := ^sd_
PUBLIC_cgroup := ^cgroup_
$(ISOLATED): $(BUILD)/lib%.a: scripts/static/isolate $(STATIC_OBJECTS) $(wildcard scripts/static/*.ld scripts/static/flags.mk $(SYSROOT_LIB)/*.a)
	@$< $(TRIPLET) '$(PUBLIC_$*)' $(SYSROOT_LIB)/$(@F) $@
$(BUILD)/memgov $(BUILD)/unit-tests $(BUILD)/tests/metrics-sample: $(ISOLATED)

$(BUILD)/flags: | $(SYSROOT)/packages
$(SYSROOT)/packages:
	@scripts/static/sysroot $(STATIC_ARCH) $(SYSROOT)
