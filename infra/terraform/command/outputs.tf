output "stdout" {
  description = "What the last run printed."
  value       = module.resource.result.stdout
}

output "value" {
  description = "The value of a rhai script."
  value       = module.resource.result.value
}

output "changes" {
  description = "What the plan's dry run would change."
  value       = module.resource.changes
}
