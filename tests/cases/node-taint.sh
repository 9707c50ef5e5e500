# taint adds, overwrites and removes; drain rehearses and selects.
add_node
while read -r line; do eval "say $line"; done <<'T'
taint node $N a=1:NoSchedule
taint node $N a=2:NoSchedule
taint node $N a=2:NoSchedule --overwrite
taint node $N b:NoSchedule --overwrite
taint node $N a:PreferNoSchedule c=1:NoSchedule
taint node $N a-
taint node $N a-
taint node $N a:NoSchedule-
taint node $N c=1:NoSchedule- d:NoSchedule
taint node -l pool=$NS e:NoSchedule --dry-run=client
taint node $N e:NoSchedule --dry-run=server
taint node $N
taint node nope a:NoSchedule
T
try taint node $N a=1
try taint node $N a:Bad
try taint node a:NoSchedule
k get node "$N" -o json | jq -c '[.spec.taints[] | select(.key | length == 1)]'
{ pod a 'x: a' "nodeName: $N"; pod b 'x: b' "nodeName: $N"; } | k create -f - >/dev/null
say drain "$N" --dry-run=client --force
say drain "$N" --dry-run=server --force --pod-selector x=a
try drain "$N"
say drain "$N" --force --pod-selector x=a
say cordon nope
say uncordon "$N" --dry-run=client
