# Installation and packages. Configuration is always in /etc/memgov, whatever PREFIX says.
# docs/install.md lists the files. The Debian package is made with the same rule.

ROOT = $(DESTDIR)$(PREFIX)
INSTALL_DATA := install -D -m 644
# $(call install_script,INIT,FILE)
install_script = sed 's|@BINDIR@|$(PREFIX)/bin|' $(DATA)/memgov.$(1).in | install -D -m 755 /dev/stdin $(2)

### Install
.PHONY: install install-ops install-manual install-busybox install-openrc uninstall

## install: everything, below DESTDIR and PREFIX (default /usr/local)
install: all install-ops install-manual
	install -D -m 755 $(BUILD)/memgov $(ROOT)/bin/memgov
	$(INSTALL_DATA) -t $(ROOT)/share/memgov/policies policies/*.ini
	$(INSTALL_DATA) -t $(ROOT)/lib/systemd/catalog $(DATA)/memgov.catalog
	sed 's|@BINDIR@|$(PREFIX)/bin|' $(DATA)/memgov.service.in | \
		$(INSTALL_DATA) /dev/stdin $(ROOT)/lib/systemd/system/memgov.service
	$(call install_script,busybox,$(ROOT)/share/memgov/init/busybox/S30memgov)
	$(call install_script,openrc,$(ROOT)/share/memgov/init/openrc/memgov)
	$(INSTALL_DATA) $(DATA)/memgov.bash $(ROOT)/share/bash-completion/completions/memgov
	$(INSTALL_DATA) -t $(ROOT)/share/man/man1 docs/memgov.1
	$(INSTALL_DATA) -t $(ROOT)/share/man/man5 docs/memgov.conf.5
	install -d $(DESTDIR)/etc/memgov/policies.d || echo "The daemon's policies go in /etc/memgov/policies.d."

## install-ops: only memgov-top and the Prometheus rules
install-ops: all
	$(if $(TOP),install -D -m 755 $(TOP) $(ROOT)/libexec/memgov/memgov-top)
	$(INSTALL_DATA) -t $(ROOT)/share/memgov docs/memgov.rules.yml

# README.md lands beside the pages, so its links lose their docs/.
## install-manual: only README.md and the pages under docs/
install-manual:
	$(INSTALL_DATA) -t $(ROOT)/share/doc/memgov docs/*.md
	$(INSTALL_DATA) -t $(ROOT)/share/doc/memgov/dev docs/dev/*
	sed 's|](docs/|](|g' README.md | $(INSTALL_DATA) /dev/stdin $(ROOT)/share/doc/memgov/README.md

## install-busybox: only /etc/init.d/S30memgov, for BusyBox's init
install-busybox:
	$(call install_script,busybox,$(DESTDIR)/etc/init.d/S30memgov)

## install-openrc: only /etc/init.d/memgov, for OpenRC
install-openrc:
	$(call install_script,openrc,$(DESTDIR)/etc/init.d/memgov)

## uninstall: remove what was installed, but keep the policies in /etc/memgov
uninstall:
	$(RM) $(ROOT)/bin/memgov $(ROOT)/lib/systemd/system/memgov.service $(ROOT)/lib/systemd/catalog/memgov.catalog
	$(RM) $(ROOT)/share/man/man1/memgov.1 $(ROOT)/share/man/man5/memgov.conf.5
	$(RM) $(ROOT)/share/bash-completion/completions/memgov
	$(RM) $(DESTDIR)/etc/init.d/S30memgov $(DESTDIR)/etc/init.d/memgov
	$(RM) -r $(ROOT)/libexec/memgov $(ROOT)/share/memgov $(ROOT)/share/doc/memgov
	@rmdir $(DESTDIR)/etc/memgov/policies.d $(DESTDIR)/etc/memgov 2>/dev/null || true

### Debian packages (they need root, and what `scripts/setup test` installs)
.PHONY: package package-trixie packages

## package: the last commit for Debian 12, built in a chroot and checked with lintian
package:
	scripts/package bookworm

## package-trixie: the same for Debian 13
package-trixie:
	scripts/package trixie

## packages: both, and cross builds for arm64 and armhf, each with the unit tests
packages: package package-trixie
	scripts/package bookworm arm64
	scripts/package bookworm armhf
