# A kubectl, rhai or bash command that runs when the resource is created, changed or destroyed.

module "resource" {
  source = "../resource"

  function_name = var.function_name
  cluster       = var.cluster
  preview       = var.preview
  detect_drift  = var.detect_drift
  command       = merge({ timeout = var.timeout, guard = var.guard }, var.run)

  settings = {
    onUpdate = var.on_update
    onDelete = var.on_destroy
    trigger  = var.trigger
  }
}
