# make install, make uninstall      honour PREFIX and DESTDIR; configuration is always in /etc/memgov
# docs/install.md lists the files. The Debian package is made with the same rule.

ROOT = $(DESTDIR)$(PREFIX)
INSTALL_DATA := install -D -m 644

.PHONY: install uninstall
install: all
	install -D -m 755 $(BUILD)/memgov $(ROOT)/bin/memgov
	$(INSTALL_DATA) -t $(ROOT)/share/memgov/policies policies/*.ini
	$(INSTALL_DATA) -t $(ROOT)/lib/systemd/catalog $(DATA)/memgov.catalog
	sed 's|@BINDIR@|$(PREFIX)/bin|' $(DATA)/memgov.service.in | \
		$(INSTALL_DATA) /dev/stdin $(ROOT)/lib/systemd/system/memgov.service
	$(INSTALL_DATA) $(DATA)/memgov.bash $(ROOT)/share/bash-completion/completions/memgov
	$(INSTALL_DATA) -t $(ROOT)/share/man/man1 docs/memgov.1
	$(INSTALL_DATA) -t $(ROOT)/share/man/man5 docs/memgov.conf.5
	$(INSTALL_DATA) -t $(ROOT)/share/doc/memgov $(wildcard README.md docs/*.md docs/*.svg)
	install -d $(DESTDIR)/etc/memgov/policies.d || echo "The daemon's policies go in /etc/memgov/policies.d."

uninstall:
	$(RM) $(ROOT)/bin/memgov $(ROOT)/lib/systemd/system/memgov.service $(ROOT)/lib/systemd/catalog/memgov.catalog
	$(RM) $(ROOT)/share/man/man1/memgov.1 $(ROOT)/share/man/man5/memgov.conf.5
	$(RM) $(ROOT)/share/bash-completion/completions/memgov
	$(RM) -r $(ROOT)/libexec/memgov $(ROOT)/share/memgov $(ROOT)/share/doc/memgov
	@rmdir $(DESTDIR)/etc/memgov/policies.d $(DESTDIR)/etc/memgov 2>/dev/null || true
