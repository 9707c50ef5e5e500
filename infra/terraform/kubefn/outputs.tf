output "function_name" {
  description = "The function that the modules manifests, helm and command invoke."
  value       = terraform_data.function_name.output
}

output "outputs" {
  description = "The stack's outputs, such as RunFunctionArn and StackRoleArn."
  value       = aws_cloudformation_stack.this.outputs
}
