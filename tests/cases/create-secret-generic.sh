# Generic secrets keep bytes exactly, and the dry-run manifest has kubectl's shape.
printf '\x00\xfe\n' > raw
k create secret generic s --from-file=raw --from-literal=pass='p@ss w0rd!' --dry-run=client -o yaml
kubectl create secret generic s --type=kubernetes.io/basic-auth --from-literal=username=u --dry-run=client -o json
k create secret generic s --from-file=raw
k get secret s -o jsonpath='{.type} {.data.raw}{"\n"}'
