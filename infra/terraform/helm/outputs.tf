output "revision" {
  description = "The revision that the last apply left."
  value       = module.resource.result.revision
}

output "status" {
  description = "Its status then."
  value       = module.resource.result.status
}
