# A CRD, a wait for Established and then its resources; lists in a custom resource are replaced, not merged.
write_crd
kubectl apply -f crd.yaml
await_crd
kubectl wait --for condition=established --timeout=10s "crd/$W"
widget w 'size: 1, colour: red, parts: [{name: a}, {name: b}]' | k apply -f -
k patch "$W" w --type=merge -p '{"spec":{"theirs":true}}'
widget w 'size: 1, parts: [{name: b}]' | k apply -f -
k get "$W" w -o jsonpath='{.spec}{"\n"}'
