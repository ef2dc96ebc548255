# make package          the Debian 12 package of the last commit, built in a chroot and checked with lintian
# make packages         the same for Debian 13, and cross builds for arm64 and armhf, each with the unit tests
# make test-package     the package's life in a fresh guest
# make test-libcgroup3  the cgroup back end on Debian 13's libraries; it needs patchelf
# They need root, and what `scripts/setup test` installs.

.PHONY: package package-trixie packages test-package test-libcgroup3
package:
	scripts/package bookworm

package-trixie:
	scripts/package trixie

packages: package package-trixie
	scripts/package bookworm arm64
	scripts/package bookworm armhf

test-package: package
	scripts/test-package life

test-libcgroup3: package-trixie
	scripts/test-package libcgroup3
