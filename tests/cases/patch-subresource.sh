# Status changes only through --subresource=status, and --subresource=scale sets the size.
write_crd
kubectl create -f crd.yaml >/dev/null
await_crd
widget w 'size: 1' | k create -f - >/dev/null
k patch "$W" w --type=merge -p '{"status":{"phase":"Lost"}}'
k patch "$W" w --type=merge --subresource=status -p '{"status":{"phase":"Ready"}}'
k patch "$W" w --type=merge --subresource=scale -p '{"spec":{"replicas":4}}'
k get "$W" w -o jsonpath='{.spec} {.status}{"\n"}'
