# A merge patch replaces lists whole, null removes a key, and a custom resource refuses the strategic kind.
write_crd
kubectl create -f crd.yaml >/dev/null
await_crd
dep web 0 '{name: a, image: "a:1"}, {name: b, image: "b:1"}' | k create -f - >/dev/null
k patch deploy web --type merge -p '{"spec":{"template":{"spec":{"containers":[{"name":"b","image":"b:2"}]}}}}' -o jsonpath='{..image}{"\n"}'
widget w 'size: 1, colour: red' | k create -f - >/dev/null
k patch "$W" w -p '{"spec":{"size":2}}'; echo "rc=$?"
k patch "$W" w --type=merge -p '{"spec":{"colour":null}}' -o jsonpath='{.spec}{"\n"}'
