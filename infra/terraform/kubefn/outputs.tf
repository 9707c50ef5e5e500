output "function_name" {
  description = "The function that the modules manifests, helm and command invoke."
  # The name is read from the stack's id, which is unknown until the stack exists and then stays known. The
  # stack's outputs are unknown during each update, and an unknown function_name replaces a resource.
  value = "${split("/", aws_cloudformation_stack.this.id)[1]}-stack"
}

output "outputs" {
  description = "The stack's outputs, such as RunFunctionArn and StackRoleArn."
  value       = aws_cloudformation_stack.this.outputs
}
