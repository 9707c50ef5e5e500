# A condition left over from an older generation does not count as met.
write_crd
kubectl create -f crd.yaml >/dev/null
await_crd
widget w 'size: 1' | k create -f - >/dev/null
k patch "$W" w --subresource=status --type=merge -p '{"status":{"conditions":[{"type":"Ready","status":"True","observedGeneration":1}]}}' >/dev/null
k wait --for=condition=Ready "$W/w" --timeout=0
k patch "$W" w --type=merge -p '{"spec":{"size":2}}' >/dev/null
k wait --for=condition=Ready "$W/w" --timeout=0; echo "rc=$?"
