variable "function_name" {
  description = "kubefn's function stack: the output function_name of the module kubefn."
  type        = string
}

variable "cluster" {
  description = "Which cluster, such as { eks = NAME }. The module resource lists the other ways."
  type        = map(string)
}

variable "release" {
  description = "The release's name."
  type        = string
}

variable "namespace" {
  description = "The release's namespace."
  type        = string
  default     = "default"
}

variable "chart" {
  description = "Where the chart is: { repo, name, version }, { oci, version }, { s3 }, { url } or { path }. Give this or directory."
  type        = map(string)
  default     = null
}

variable "directory" {
  description = "A local chart. Give this or chart."
  type        = string
  default     = null
}

variable "exclude" {
  description = "Patterns, as fileset takes them, of the directory's files that are not to be sent."
  type        = list(string)
  default     = []
}

variable "values" {
  description = "Texts of YAML, from file() or yamlencode(). Later ones win."
  type        = list(string)
  default     = []
}

variable "create_namespace" {
  description = "Create the namespace if it is missing. It is never deleted."
  type        = bool
  default     = false
}

variable "wait" {
  description = "Wait until the objects are ready, and on a destroy until they are gone."
  type        = bool
  default     = true
}

variable "atomic" {
  description = "If an upgrade fails, go back to the last good revision."
  type        = bool
  default     = false
}

variable "skip_crds" {
  description = "Leave out the chart's folder crds."
  type        = bool
  default     = false
}

variable "adopt" {
  description = "Take the release from a Terraform resource whose state is lost."
  type        = bool
  default     = false
}

variable "timeout" {
  description = "How long an apply may take. Lambda ends it after 15 minutes in any case."
  type        = string
  default     = "10m"
}

variable "guard" {
  description = "Bounds on what an apply or a destroy may write, as in a Command: { maxDeletes = 5 }."
  type        = any
  default     = null
}

variable "detect_drift" {
  description = "Whether a plan looks for changes in the cluster, and has the apply undo them."
  type        = bool
  default     = true
}

variable "plan_must_pass" {
  description = "With false, a dry run that fails does not stop the plan."
  type        = bool
  default     = true
}
