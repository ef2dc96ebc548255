# Real OpenTofu plans in the guest; docs/terraform.md has the figures. They need micromamba.
# ALIASES, BUDGET, MODES and SLOW_CLOCK may be set on the command line.

TERRAFORM_RUNS := terraform-zram terraform-file terraform-no-swap
.PHONY: terraform $(TERRAFORM_RUNS)
terraform: $(TERRAFORM_RUNS)

terraform-zram: ALIASES = 17
terraform-zram: BUDGET = 1G
terraform-zram: MODES = zram plain
terraform-file: ALIASES = 64
terraform-file: BUDGET = 2G
terraform-file: MODES = file
terraform-no-swap: ALIASES = 6
terraform-no-swap: BUDGET = 600M
terraform-no-swap: MODES = no-swap
terraform-no-swap: SLOW_CLOCK = 1
TERRAFORM_SECONDS ?= 7200
# Emulation is ten times slower than the host, and Terraform's deadlines and Go's timers know nothing of that.
SLOW_CLOCK ?= 10

$(TERRAFORM_RUNS): all
	tests/bench/terraform/case $(BUILD)/$@ 4.67.0 $(ALIASES)
	scripts/guest --memory 4096 --timeout $(TERRAFORM_SECONDS) --slow-clock $(SLOW_CLOCK) \
		--dir "$$(tests/bench/terraform/case --cache)" --out $(BUILD)/$@/out -- \
		tests/bench/terraform/bench $(BUILD)/$@ $(BUDGET) $(MODES)
