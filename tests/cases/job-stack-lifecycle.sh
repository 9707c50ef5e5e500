# Custom resource job: create from JSON objects back to back, update with pruning, read a value, and delete twice.
obj() { jq -njc --arg kind "$1" --arg name "$2" --arg ns "$NS" '{apiVersion: "v1", kind: $kind, metadata: {name: $name, namespace: $ns, labels: {("example.com/prune-" + $ns): ""}}}'; }
{ obj ConfigMap a; obj Secret b; } > manifest.yaml
kubectl create -f manifest.yaml --save-config
{ obj ConfigMap a; obj ConfigMap c; } > manifest.yaml
kubectl apply -f manifest.yaml --prune -l "example.com/prune-$NS"
k get configmap c "-o=jsonpath='{.metadata.name}'"; echo
kubectl delete -f manifest.yaml
kubectl delete -f manifest.yaml 2>&1 | grep -c NotFound
k get secret -o name | wc -l
