# Containers and env merge by name: an injected sidecar stays, a dropped variable goes, order follows the manifest.
dep web 0 '{name: main, image: "app:1", args: [a, b], env: [{name: A, value: "1"}, {name: B, value: "2"}, {name: C, value: "3"}]}' | k apply -f -
k patch deploy web --type=json -p '[{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"side","image":"side:1"}}]' >/dev/null
dep web 0 '{name: main, image: "app:1", args: [c], env: [{name: C, value: "3"}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}' | k apply -f -
k get deploy web -o json | jq -c '.spec.template.spec.containers[] | [.name, .args, .env]'
