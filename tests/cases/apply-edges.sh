# apply reads awkward files, and keeps the record of the last apply byte for byte.
record() { k get "$1" -o 'jsonpath={.metadata.annotations.kubectl\.kubernetes\.io/last-applied-configuration}'; }
{ printf '\xef\xbb\xbf'; cm a '' 'h: "<&> é"'; printf -- '---\n# nothing\n---\n'; cm b 'x: z'; } | sed 's/$/\r/' > crlf.yaml
say apply -f crlf.yaml; record cm/a
say apply -f crlf.yaml -l x=z
say apply -f crlf.yaml -l x=nope
say apply view-last-applied cm/a
say apply view-last-applied cm/a -o json
cm a '' 'other: "1"' > a.yaml
say apply set-last-applied -f a.yaml; record cm/a
: > empty.yaml; cm n | sed 's/  name: n/  name: ns\n  namespace: other/' > other.yaml; cm g | sed 's/name: g/generateName: g-/' > gen.yaml
cm x | sed '/name:/d' > noname.yaml; cm x | sed '/kind/d' > nokind.yaml; cm x | sed 's/ConfigMap/Nope/' > nope.yaml; cm x '' 'a: 1' > int.yaml; { cm x; echo 'extra: 1'; } > extra.yaml; cm Bad_ > bad.yaml; echo hello > text.yaml
for f in empty other gen noname nokind nope int extra bad absent; do say apply -f $f.yaml; done
try apply -f text.yaml
for f in empty other noname nokind nope bad a; do say create -f $f.yaml; done
k create -f gen.yaml -o name | cut -c1-12
say create -f gen.yaml --dry-run=client -o name
cm z > z.yaml; say replace -f z.yaml; say replace -f a.yaml -o name; say replace -f empty.yaml; say replace --force -f z.yaml
svc() { echo "{apiVersion: v1, kind: Service, metadata: {name: s, finalizers: [$2]}, spec: {ports: [$1]}}"; }
svc '{name: a, port: 80}, {name: b, port: 81}' 'a.b/c, a.b/d' | say apply -f -
svc '{name: c, port: 82}, {name: a, port: 80, targetPort: 8}' a.b/d | say apply -f - -o 'jsonpath={.spec.ports} {.metadata.finalizers}'
svc '{name: a, port: 80}' | say apply -f -
cm t '' 'a: "1", b: "2"' | say apply -f -
cm t '' 'a: "1"' | say apply --server-side -f -; record cm/t
cm t '' 'c: "1"' | say apply -f - -o 'jsonpath={.data}'
cm t '' 'c: "2"' | say apply --server-side --field-manager=me -f - | grep -e ^error -e ^rc
mkdir kz; cm kz > kz/c.yaml; printf 'resources: [c.yaml]\nnamePrefix: p-\n' > kz/kustomization.yaml
say apply -k kz; say get -k kz -o name; say delete -k kz
headers() { steady | sed -E 's,/tmp/(LIVE|MERGED)-[0-9]+,\1,g; s/^([-+]{3} [^\t]*)\t.*/\1/'; }
cm new '' 'a: "1"' | say diff -f - | headers
cm t '' 'c: "3"' | say diff --server-side --force-conflicts -f - | headers
cm b 'x: w' | say diff -f - | headers
