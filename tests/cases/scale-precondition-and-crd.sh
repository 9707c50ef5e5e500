# --current-replicas guards the change, and any type with a scale subresource can be scaled.
write_crd
kubectl create -f crd.yaml >/dev/null
await_crd
widget w 'size: 1' | k create -f - >/dev/null
k scale "$W/w" --current-replicas=5 --replicas=2 2>err; echo "rc=$?"; grep -o 'Expected replicas to be 5, was 1' err
k scale "$W/w" --current-replicas=1 --replicas=3
k get "$W" w -o jsonpath='{.spec.size}{"\n"}'
k create configmap c >/dev/null; k scale cm c --replicas=1; echo "rc=$?"
