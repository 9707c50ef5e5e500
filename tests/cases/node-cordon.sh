# cordon and uncordon are repeatable, take a selector, and show in the node's STATUS column.
add_node
kubectl cordon "$N"
kubectl cordon "node/$N"
kubectl get node "$N" --no-headers | grep -o SchedulingDisabled
kubectl uncordon "$N" --dry-run=client
kubectl uncordon -l "pool=$NS"
kubectl uncordon "$N"
kubectl get node "$N" -o jsonpath='[{.spec.unschedulable}]{"\n"}'
kubectl cordon "$NS-absent"; echo "rc=$?"
