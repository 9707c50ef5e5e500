# rollout status keeps waiting and succeeds once the pod turns ready.
dep web 1 | k create -f - >/dev/null
k rollout status deploy/web --timeout=15s > log & waiter=$!
for _ in $(seq 30); do p=$(k get pods -o name); [ -n "$p" ] && break; sleep 0.1; done
grep -c successfully log
k patch "$p" --subresource=status -p '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}' >/dev/null
wait "$waiter"; echo "rc=$?"; tail -1 log
