# delete waits while a finalizer holds the object, until --timeout; --wait=false returns at once.
echo '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"held","finalizers":["example.com/hold"]}}' | k create -f - >/dev/null
k delete cm held --timeout=1s; echo "rc=$?"
k delete cm held --wait=false; echo "rc=$?"
k get cm held -o json | jq '.metadata | has("deletionTimestamp")'
k patch cm held --type=merge -p '{"metadata":{"finalizers":null}}'
k get cm held 2>&1 | grep -o NotFound
