# Deploys kubefn as one CloudFormation stack, so that its resources and rights are those of template.yaml.

locals {
  has_module = var.module_directory != null
  files      = compact(["template", "code", local.has_module ? "module" : "", var.tools ? "tools" : ""])

  # For each zip, the template's parameters that say where it is, such as CodeBucket.
  locations = [
    for name, file in aws_s3_object.file : {
      "${title(name)}Bucket"  = file.bucket
      "${title(name)}Key"     = file.key
      "${title(name)}Version" = file.version_id
    } if name != "template"
  ]
}

# This checks and packs the module, and adds its rules and rights to the template. It calls no AWS service.
data "external" "bundle" {
  program = concat(
    [var.cli, "bundle", "${path.root}/.terraform/kubefn"],
    local.has_module ? ["--module", var.module_directory] : [],
    var.tools ? ["--tools"] : [],
    var.interpreter ? ["--interpreter"] : [],
  )
}

resource "aws_s3_bucket" "artifacts" {
  bucket_prefix = "${lower(substr(var.name, 0, 36))}-"
  force_destroy = true
  tags          = var.tags
}

# A stack whose update fails rolls back to the files that it had, so their old versions are kept.
resource "aws_s3_bucket_versioning" "artifacts" {
  bucket = aws_s3_bucket.artifacts.id

  versioning_configuration {
    status = "Enabled"
  }
}

# Each path follows from its file's content, so a new path is a new version.
resource "aws_s3_object" "file" {
  for_each = toset(local.files)

  bucket = aws_s3_bucket_versioning.artifacts.bucket
  key    = each.key
  source = data.external.bundle.result[each.key]
}

resource "aws_cloudformation_stack" "this" {
  name         = var.name
  template_url = "https://${aws_s3_bucket.artifacts.bucket_regional_domain_name}/template?versionId=${urlencode(aws_s3_object.file["template"].version_id)}"
  capabilities = ["CAPABILITY_IAM"]
  iam_role_arn = var.service_role_arn
  tags         = var.tags

  parameters = merge(
    {
      Name              = var.name
      EksCluster        = var.eks_cluster == null ? "" : var.eks_cluster
      SubnetIds         = join(",", var.subnet_ids)
      SecurityGroupIds  = join(",", var.security_group_ids)
      ReferenceArns     = join(",", var.reference_arns)
      SourceArns        = join(",", var.source_arns)
      CommandPolicyArns = join(",", var.policy_arns)
    },
    merge(local.locations...),
    var.parameters,
  )
}

# An unknown function_name replaces each resource that has it. The stack's own attributes are unknown whenever it is
# updated or replaced, while this output is unknown only until the stack first exists.
resource "terraform_data" "function_name" {
  input      = "${var.name}-stack"
  depends_on = [aws_cloudformation_stack.this]
}
