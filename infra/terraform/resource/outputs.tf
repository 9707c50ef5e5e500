output "result" {
  description = "The function's answer to the last create or update."
  value       = jsondecode(aws_lambda_invocation.this.result)
}
