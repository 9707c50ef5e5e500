# replace fetches the resourceVersion that a custom resource demands, and --raw sends a body to a sub-path.
write_crd
kubectl create -f crd.yaml >/dev/null
await_crd
widget w 'size: 1, colour: red' | k create -f -
widget w 'size: 2' | k replace -f -
k get "$W" w -o json | jq '.status = {size: 5}' | kubectl replace --raw "/apis/$G/v1/namespaces/$NS/widgets/w/status" -f - | jq -c '.spec, .status'
