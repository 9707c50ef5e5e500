variable "name" {
  description = "The stack's name, with which the names of its functions start."
  type        = string

  validation {
    condition     = can(regex("^[A-Za-z][A-Za-z0-9-]{0,51}$", var.name))
    error_message = "The name must be a letter, and then up to 51 letters, digits and dashes."
  }
}

variable "eks_cluster" {
  description = "The EKS cluster on which each function gets an access entry. Its authentication mode must include API."
  type        = string
  default     = null
}

variable "subnet_ids" {
  description = "The functions' subnets, which need a route to the cluster and to AWS. Without any, they stay outside the VPC."
  type        = list(string)
  default     = []
}

variable "security_group_ids" {
  description = "Needed with subnet_ids. The cluster's own security group will do."
  type        = list(string)
  default     = []
}

variable "module_directory" {
  description = "The directory of your kubefn.yaml, if you have one."
  type        = string
  default     = null
}

variable "reference_arns" {
  description = "The secrets and parameters that references in your Terraform resources may name."
  type        = list(string)
  default     = []
}

variable "source_arns" {
  description = "The S3 objects that your Terraform resources may read manifests and charts from."
  type        = list(string)
  default     = []
}

variable "policy_arns" {
  description = "Managed policies for what your commands do in AWS, such as pulling a chart from ECR."
  type        = list(string)
  default     = []
}

variable "tools" {
  description = "Whether the functions get the layer with helm, kubectl, kustomize and yq."
  type        = bool
  default     = true
}

variable "interpreter" {
  description = "Switches on Karmada's interpreter webhook, even if the module has no interpreter of its own."
  type        = bool
  default     = false
}

variable "parameters" {
  description = "Any other parameters of the template, such as MemorySize or Shell."
  type        = map(string)
  default     = {}
}

variable "service_role_arn" {
  description = "The role as which CloudFormation makes the stack's resources."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the stack and all that it makes."
  type        = map(string)
  default     = {}
}

variable "cli" {
  description = "The kubefn program. It finds the two zips beside itself, or by KUBEFN_ZIP and KUBEFN_TOOLS_ZIP."
  type        = string
  default     = "kubefn"
}
