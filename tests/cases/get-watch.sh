# get --watch prints the present state, then changes, and flushes each line into a pipe at once.
k create configmap c --from-literal=v=1 >/dev/null
exec 3< <(exec timeout 10 kubectl -n "$NS" get cm c --watch -o jsonpath='{.data.v}{"\n"}')
watcher=$!
read -r -t 4 line <&3; echo "first: $line"
sleep 0.5
k patch cm c -p '{"data":{"v":"2"}}' >/dev/null
read -r -t 4 line <&3; echo "second: $line"
kill "$watcher" 2>/dev/null; true
