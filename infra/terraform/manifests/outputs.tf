output "health" {
  description = "The worst health among the objects, when they were last applied."
  value       = module.resource.result.health
}
