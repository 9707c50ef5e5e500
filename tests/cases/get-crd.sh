# Custom resources: printer columns, wide columns, and look-up by short name, kind and category.
write_crd
kubectl create -f crd.yaml >/dev/null
await_crd
widget bare '' | k create -f - >/dev/null &
widget small 'size: 1, colour: red' | k create -f -; wait
k get "$W" | cat -A
k get "$W" -o wide | cat -A
k get "w$NS" small -o name
k get "Widget.v1.$G" small -o jsonpath='{.spec}{"\n"}'
k get "c$NS" -o name
