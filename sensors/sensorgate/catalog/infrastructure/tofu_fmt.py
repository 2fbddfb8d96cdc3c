"""`tofu fmt -check`, which behaves as Terraform's does."""

from sensorgate.catalog.infrastructure.terraform_fmt import formatter

BUILTIN = formatter("tofu", "OpenTofu", "*.{tf,tofu,tfvars,tftest.hcl}", r"\btofu[ _-]fmt\b", "brew install opentofu")
