# patch merges lists by key, obeys directives, and says when nothing changed.
{ dep a 0 '{name: x, image: "x:1", env: [{name: A, value: a}, {name: B, value: b}]}, {name: z, image: "z:1"}'; cm c; cm d; } | k create -f - >/dev/null; cm c '' 'a: b' > c.yaml
show='jsonpath={..containers[*].name} {..env}'
while read -r line; do eval "say $line"; done <<'T'
patch deploy a -p '{"spec":{"template":{"spec":{"containers":[{"name":"n","image":"n:1"}]}}}}' --dry-run=client -o "$show"
patch deploy a -p '{"spec":{"template":{"spec":{"containers":[{"name":"x","env":[{"name":"A","$patch":"delete"}]}]}}}}' --dry-run=client -o "$show"
patch deploy a -p '{"spec":{"template":{"spec":{"containers":[{"name":"z","$patch":"delete"}]}}}}' -o "$show"
patch deploy a -p '{"spec":{"template":{"spec":{"containers":[{"image":"n:1"}]}}}}'
patch cm c d -p '{"data":{"a":"1"}}'
patch cm c -p '{"data":{"a":"1"}}'
patch cm c -p '{"data":{"a":"2"}}' --dry-run=server
patch cm c -p '{"data":{"a":"1"}}' --dry-run=client
patch cm c -p '{"data":{"a":1}}' | cut -c1-30
patch cm c -p '{"nope":1}'
patch cm c -p '[{"op":"remove","path":"/data/a"}]'
patch cm c --type=json -p '[{"op":"remove","path":"/data/nope"}]'
patch cm c --type=json -p '{"a":1}'
patch cm c --type=bad -p '{}'
patch cm c -p nonsense
patch cm nope -p '{}'
patch cm -p '{}'
patch -f c.yaml --local -p '{"data":{"n":"1"}}' -o yaml
patch deploy a --subresource=scale --type=merge -p '{"spec":{"replicas":0}}'
scale deploy a --replicas=0 --dry-run=client
scale deploy a --replicas=0 --dry-run=server
scale deploy a --replicas=0 -o name
scale deploy nope --replicas=0
scale deploy a nope --replicas=0
scale deploy -l nope --replicas=0
scale cm c --replicas=0
scale deploy a
scale deploy a --replicas=-1
scale deploy a --replicas=1 --current-replicas=5
T
