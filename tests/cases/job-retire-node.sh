# Lifecycle job: find a node by its instance id, mark it, drain its pods and delete it.
add_node
kubectl patch node "$N" -p "{\"spec\":{\"providerID\":\"aws:///zone-a/i-$NS\"}}" >/dev/null
pod worker '' "nodeName: $N" | k create -f - >/dev/null
set -euo pipefail
node=$(kubectl get nodes -o jsonpath="{.items[?(@.spec.providerID==\"aws:///zone-a/i-$NS\")].metadata.name}")
[ "$node" = "$N" ]
kubectl label node "$node" node.kubernetes.io/exclude-from-external-load-balancers=true
kubectl get pods -A --field-selector "spec.nodeName=$node" -o name
kubectl drain "$node" --force=true --ignore-daemonsets=true --delete-emptydir-data --grace-period=0 --timeout=20s
kubectl delete node "$node"
