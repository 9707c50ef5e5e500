variable "function_name" {
  description = "kubefn's function stack: the output function_name of the module kubefn."
  type        = string
}

variable "cluster" {
  description = "Which cluster, such as { eks = NAME }. The module resource lists the other ways."
  type        = map(string)
}

variable "run" {
  description = "What a create runs: { kubectl = ... }, { rhai = ... } or { shell = ... }, with any of namespace, env, stdin, files and input."
  type        = any
}

variable "on_update" {
  description = "What an update runs in its place. It has the other fields of run, unless it gives its own."
  type        = any
  default     = null
}

variable "on_destroy" {
  description = "What a destroy runs. It has the other fields of run, unless it gives its own."
  type        = any
  default     = null
}

variable "trigger" {
  description = "Any value. Change it to cause an update."
  type        = any
  default     = null
}

variable "preview" {
  description = "Whether a plan tries the command as a dry run. By default it does unless bash is used, which can write outside the cluster."
  type        = bool
  default     = null
}

variable "detect_drift" {
  description = "Run it again whenever a dry run finds something to change. It needs preview."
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
