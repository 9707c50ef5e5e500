output "stdout" {
  description = "What the last run printed."
  value       = module.resource.result.stdout
}

output "value" {
  description = "The value of a rhai script."
  value       = module.resource.result.value
}
