variable "function_name" {
  description = "kubefn's function stack: the output function_name of the module kubefn."
  type        = string
}

variable "cluster" {
  description = "One of eks, secret (a kubeconfig in Secrets Manager) and name (a cluster in kubefn.yaml). The first two may have region and role_arn, and secret a context."
  type        = map(string)

  validation {
    condition     = length(setsubtract(keys(var.cluster), ["eks", "secret", "name", "region", "role_arn", "context"])) == 0
    error_message = "A cluster has only eks, secret, name, region, role_arn and context."
  }

  validation {
    condition     = length(setintersection(keys(var.cluster), ["eks", "secret", "name"])) == 1
    error_message = "A cluster needs exactly one of eks, secret and name."
  }

  validation {
    condition     = !contains(keys(var.cluster), "name") || length(var.cluster) == 1
    error_message = "A cluster that is named takes the rest from kubefn.yaml."
  }
}

variable "command" {
  description = "The fields of a Command, but for its cluster."
  type        = any

  validation {
    condition     = !can(var.command.cluster)
    error_message = "Give the cluster by its own variable."
  }
}

variable "settings" {
  description = "The input's key resource: adopt, onUpdate, onDelete and trigger."
  type        = any
  default     = {}
}

variable "directory" {
  description = "A local directory, whose files the command finds in its folder named directory."
  type        = string
  default     = null

  validation {
    condition     = var.directory == null ? true : length(fileset(var.directory, "**")) > 0
    error_message = "The directory is missing or empty."
  }
}

variable "exclude" {
  description = "Patterns, as fileset takes them, of the directory's files that are not to be sent."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "preview" {
  description = "Whether a plan tries the command as a dry run. By default it does unless bash is used."
  type        = bool
  default     = null
}

variable "detect_drift" {
  description = "Whether a plan looks for changes in the cluster, and has the apply undo them. By default, as preview."
  type        = bool
  default     = null
}

variable "plan_must_pass" {
  description = "With false, a dry run that fails does not stop the plan."
  type        = bool
  default     = true
}
