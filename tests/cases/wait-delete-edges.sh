# wait and delete on several objects, missing ones and dry runs.
{ cm a 'x: "1"' 'k: v, num: "3"'; cm b 'x: "1"' 'k: w'; cm c; cm d; cm e; cm f; } | k create -f - >/dev/null; { cm nope; cm f; } > f.yaml; cm nada > g.yaml
k create clusterrole "$NS" --verb=get --resource=pods >/dev/null
while read -r line; do eval "say $line"; done <<'T'
wait cm/a --for=jsonpath='{.data.k}'=v
wait cm a b --for=jsonpath='{.data.k}'
wait cm -l x --for=jsonpath=.data.k=v --timeout=1s
wait cm/a --for=jsonpath='{.data.k}'=x --timeout=0
wait cm/a --for=jsonpath='{.data}'=x --timeout=1s
wait cm/a --for=jsonpath='{.data.num}'=3 -o name
wait cm/a cm/nope --for=jsonpath='{.data.k}'
wait cm/nope --for=condition=Ready
wait secret --all --for=condition=Ready
wait secret --for=condition=Ready
wait cm/nope --for=delete
wait secret -l x --for=delete
wait cm/a --for=delete --timeout=0
wait cm/a --for=create
wait cm/nope --for=create --timeout=1s
wait cm/a --for=bad
wait cm/a
delete cm a --dry-run=client
delete cm nope --dry-run=client
delete cm a --dry-run=server
delete cm a nope b
delete cm c -o name
delete cm d --cascade=foreground --wait=false
delete cm nope --ignore-not-found
delete cm -l nope
delete cm -l nope -o name
delete secret --all
delete cm
delete
delete -f f.yaml -f g.yaml
delete -f g.yaml --ignore-not-found
delete clusterrole $NS
delete nope a
T
try wait cm/a --for=jsonpath='{.data.k}'=
try delete cm e --cascade=false
try delete cm a --dry-run
