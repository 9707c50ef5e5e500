variable "function_name" {
  description = "kubefn's function stack: the output function_name of the module kubefn."
  type        = string
}

variable "cluster" {
  description = "Which cluster, such as { eks = NAME }. The module resource lists the other ways."
  type        = map(string)
}

variable "application" {
  description = "The name under which the cluster remembers these objects. It is cluster-wide."
  type        = string
}

variable "manifests" {
  description = "YAML text, a list of objects, or a source such as { s3 = URL }. Give this or directory."
  type        = any
  default     = null
}

variable "directory" {
  description = "A local directory of manifests, or one with a kustomization or a chart. Give this or manifests."
  type        = string
  default     = null
}

variable "exclude" {
  description = "Patterns, as fileset takes them, of the directory's files that are not to be sent."
  type        = list(string)
  default     = []
}

variable "namespace" {
  description = "The namespace of the objects that name none."
  type        = string
  default     = null
}

variable "create_namespace" {
  description = "Create the namespaces that are missing. They are never deleted."
  type        = bool
  default     = false
}

variable "wait" {
  description = "Wait until the objects are healthy. A destroy always waits until they are gone."
  type        = bool
  default     = true
}

variable "allow_delete" {
  description = "Which of Namespace, CustomResourceDefinition, PersistentVolumeClaim and PersistentVolume may be deleted."
  type        = list(string)
  default     = []
}

variable "adopt" {
  description = "Take the application from a Terraform resource whose state is lost, and objects from other applications."
  type        = bool
  default     = false
}

variable "options" {
  description = "Any other fields of a sync, such as ignore, recreate or values."
  type        = any
  default     = {}

  validation {
    condition     = length(setintersection(keys(var.options), ["application", "manifests", "createNamespace", "wait", "allowDelete", "adopt"])) == 0
    error_message = "A field that has a variable of its own cannot be in options."
  }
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
