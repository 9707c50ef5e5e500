output "result" {
  description = "The function's answer to the last create or update."
  value       = jsondecode(aws_lambda_invocation.this.result)
}

output "changes" {
  description = "What the plan's dry run would change."
  value       = jsondecode(data.aws_lambda_invocation.changes.input).changes
}
