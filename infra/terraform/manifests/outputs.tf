output "health" {
  description = "The worst health among the objects, when they were last applied."
  value       = module.resource.result.health
}

output "changes" {
  description = "What the plan's dry run would change."
  value       = module.resource.changes
}
