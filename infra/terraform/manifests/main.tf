# A set of manifests, kept as one application of a sync.

locals {
  sources = [for source in [var.manifests, var.directory == null ? null : { path = "directory" }] : source if source != null]
}

module "resource" {
  source = "../resource"

  function_name  = var.function_name
  cluster        = var.cluster
  directory      = var.directory
  exclude        = var.exclude
  detect_drift   = var.detect_drift
  plan_must_pass = var.plan_must_pass
  settings       = { adopt = var.adopt }

  command = {
    namespace = var.namespace
    timeout   = var.timeout
    guard     = var.guard
    sync = merge(var.options, {
      application     = var.application
      manifests       = one(local.sources)
      createNamespace = var.create_namespace
      wait            = var.wait
      allowDelete     = var.allow_delete
      adopt           = var.adopt
    })
  }
}
