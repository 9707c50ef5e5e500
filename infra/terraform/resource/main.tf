# One Command as a resource. The modules manifests, helm and command are typed fronts for this one.

locals {
  cluster = try(
    var.cluster.name,
    { for key, value in var.cluster : replace(key, "role_arn", "roleArn") => value },
  )

  found    = var.directory == null ? [] : tolist(fileset(var.directory, "**"))
  excluded = var.directory == null ? [] : flatten([for pattern in var.exclude : tolist(fileset(var.directory, pattern))])
  # Git's and Terraform's folders, states and variables are never sent, since they may hold secrets.
  own_files = "(^|/)\\.(git|terraform)/|\\.tfstate(\\.[0-9]+)?(\\.backup)?$|\\.tfvars(\\.json)?$"
  paths     = [for path in setsubtract(local.found, local.excluded) : path if !can(regex(local.own_files, path))]

  files = {
    # Text is sent as text, so that a plan shows how a file has changed.
    for path in local.paths : "directory/${path}" => try(
      file("${var.directory}/${path}"),
      { base64 = filebase64("${var.directory}/${path}") },
    )
  }

  command = merge(
    var.command,
    { cluster = local.cluster },
    var.directory == null ? {} : { files = local.files },
  )

  # If the data source named terraform_data.id itself, Terraform would put off the first dry run until the apply.
  settings = merge(var.settings, { id = terraform_data.id.input })
  plan     = jsondecode(data.aws_lambda_invocation.plan.result)
}

# The id stays the same for the resource's whole life. Unlike a random one, it is known to the first plan.
# The random one serves only to refuse a second resource that has the same arguments.
resource "terraform_data" "id" {
  input = "${plantimestamp()} ${sha256(jsonencode([local.command, var.settings]))}"

  lifecycle {
    ignore_changes = [input]
  }
}

data "aws_lambda_invocation" "plan" {
  function_name = var.function_name
  input = jsonencode(merge(local.command, {
    resource = local.settings
    tf       = { action = "plan", preview = var.preview, drift = var.detect_drift }
  }))
}

resource "aws_lambda_invocation" "this" {
  function_name   = var.function_name
  lifecycle_scope = "CRUD"

  # The plan token changes whenever something is left to do: after drift, and after an update that failed.
  input = jsonencode(merge(local.command, {
    resource = merge(local.settings, { plan = local.plan.plan, serial = terraform_data.id.id })
  }))

  # The key tells the two halves of a replacement apart, so that the old one's Delete spares the new one.
  terraform_key = "tf:${uuid()}"

  lifecycle {
    ignore_changes = [terraform_key]

    precondition {
      condition     = local.plan.error == null || (!var.plan_must_pass && !local.plan.taken)
      error_message = "The dry run failed. ${coalesce(local.plan.error, "-")}"
    }
  }
}

# While the resource has a change pending, Terraform prints this input in its plan. The function ignores it.
# tflint-ignore: terraform_unused_declarations
data "aws_lambda_invocation" "changes" {
  function_name = var.function_name
  input = jsonencode({
    changes = local.plan.error == null ? local.plan.changes : ["the dry run failed: ${local.plan.error}"]
    tf      = { action = "show" }
  })

  depends_on = [aws_lambda_invocation.this]
}
