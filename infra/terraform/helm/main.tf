# A Helm release.

locals {
  charts = [for chart in [var.chart, var.directory == null ? null : { path = "directory" }] : chart if chart != null]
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
    helm = {
      release         = var.release
      chart           = one(local.charts)
      values          = var.values
      createNamespace = var.create_namespace
      wait            = var.wait
      atomic          = var.atomic
      skipCrds        = var.skip_crds
    }
  }
}
