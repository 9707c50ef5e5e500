# Deploys kubefn as one CloudFormation stack, so that its resources and rights are those of template.yaml.

locals {
  has_module = var.module_directory != null
  files      = compact(["template", "code", local.has_module ? "module" : "", var.tools ? "tools" : ""])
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

resource "aws_s3_object" "file" {
  for_each = toset(local.files)

  bucket = aws_s3_bucket.artifacts.id
  key    = "${each.key}/${filesha256(data.external.bundle.result[each.key])}"
  source = data.external.bundle.result[each.key]

  lifecycle {
    # A stack whose update fails rolls back to the old files.
    create_before_destroy = true
    # The key follows the content, and the path differs from one machine to the next.
    ignore_changes = [source]
  }
}

resource "aws_cloudformation_stack" "this" {
  name         = var.name
  template_url = "https://${aws_s3_bucket.artifacts.bucket_regional_domain_name}/${aws_s3_object.file["template"].key}"
  capabilities = ["CAPABILITY_IAM"]
  iam_role_arn = var.service_role_arn
  tags         = var.tags

  parameters = merge(
    {
      Name              = var.name
      CodeBucket        = aws_s3_bucket.artifacts.id
      CodeKey           = aws_s3_object.file["code"].key
      ModuleBucket      = local.has_module ? aws_s3_bucket.artifacts.id : ""
      ModuleKey         = local.has_module ? aws_s3_object.file["module"].key : ""
      ToolsBucket       = var.tools ? aws_s3_bucket.artifacts.id : ""
      ToolsKey          = var.tools ? aws_s3_object.file["tools"].key : ""
      EksCluster        = var.eks_cluster == null ? "" : var.eks_cluster
      SubnetIds         = join(",", var.subnet_ids)
      SecurityGroupIds  = join(",", var.security_group_ids)
      ReferenceArns     = join(",", var.reference_arns)
      SourceArns        = join(",", var.source_arns)
      CommandPolicyArns = join(",", var.policy_arns)
    },
    var.parameters,
  )
}
