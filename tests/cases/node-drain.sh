# drain cordons, refuses bare and emptyDir pods without the flags, then evicts them.
add_node
{ pod bare '' "nodeName: $N"; pod scratch '' "nodeName: $N, volumes: [{name: v, emptyDir: {}}]"; pod elsewhere; } | k create -f - >/dev/null
kubectl drain "$N"; echo "rc=$?"
kubectl drain "$N" --force 2>err; echo "rc=$?"; grep -o 'local storage' err | head -1
kubectl drain "$N" --force --delete-emptydir-data --ignore-daemonsets --timeout=20s | LC_ALL=C sort
k get pods -o name
