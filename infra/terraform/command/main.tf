# A kubectl, rhai or bash command that runs when the resource is created, changed or destroyed.

locals {
  uses_bash = can(var.run.shell) || can(var.on_update.shell)
}

module "resource" {
  source = "../resource"

  function_name = var.function_name
  cluster       = var.cluster
  preview       = coalesce(var.preview, !local.uses_bash)
  detect_drift  = var.detect_drift
  command       = merge({ timeout = var.timeout, guard = var.guard }, var.run)

  settings = {
    onUpdate = var.on_update
    onDelete = var.on_destroy
    trigger  = var.trigger
  }
}
