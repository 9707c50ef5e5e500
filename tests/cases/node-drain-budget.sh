# A disruption budget blocks eviction with 429 and the pod stays; --disable-eviction deletes it instead.
add_node
pod db 'app: db' "nodeName: $N" | k create -f - >/dev/null
k patch pod db --subresource=status -p '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}' >/dev/null
k create pdb db --selector=app=db --min-available=1; settle pdb/db
: > err; kubectl drain "$N" --force > out 2>err & drain=$!
for _ in $(seq 80); do grep -q 'disruption budget' err && break; sleep 0.1; done
kill "$drain" && echo 'still trying'; wait "$drain" 2>/dev/null
uniq out; grep -o 'would violate' err | head -1
k get pods -o name
kubectl drain "$N" --force --disable-eviction --timeout=10s
