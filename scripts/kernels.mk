# make test-6.12    the guest's system tests on Linux 6.12
# make test-small   in a guest with 128 MiB: the tests made for it, and those of `run` that fit

.PHONY: test-6.12 test-small
test-6.12:
	GUEST_OPTIONS='-k 6.12' scripts/test-system guest

test-small:
	GUEST_OPTIONS='-m 128 -a mem=128M' scripts/test-system guest tests/system/guest/test_small.py tests/system/both/test_run.py
