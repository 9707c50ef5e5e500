# Server warnings go to stderr and leave captured values clean, and --warnings-as-errors turns them into failure.
echo '{"apiVersion":"v1","kind":"Endpoints","metadata":{"name":"e"}}' | k create -f - 2>/dev/null
echo "[$(k get endpoints e -o jsonpath='{.metadata.name}' 2>err)]"
grep -o '^Warning: .* deprecated' err
k get endpoints e -o name --warnings-as-errors; echo "rc=$?"
