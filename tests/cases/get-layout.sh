# JSON and YAML lay out long, foreign and awkward text alike, and types go by all their names.
long=$(printf 'word%s ' $(seq 40))
k create cm c --from-literal="long=${long}end" --from-literal="trail=$long" --from-literal='html=<a&b>' --from-literal='uni=héllo ✓ 😀' --from-literal=$'lines=a\n b \nc\n\n' --from-literal=$'tab=a\tb\n' --from-literal=$'lead= a\nb' --from-literal="colon=a: ${long}x" --from-literal=$'esc=\e[0m'"$long" --from-literal=10=a --from-literal=9=b --from-literal=B=c --from-literal=_x=y >/dev/null
for o in json yaml; do try get cm c -o $o; try get secret -o $o; done | steady
try get cm c c -o yaml --show-managed-fields | steady
for t in configmaps ConfigMap configmap.v1. configmaps. deploy.apps deployments.v1.apps Deployment.apps nope nope.apps pods.nope cm,nope; do say get $t -o name --field-selector metadata.name=c; done
k create service clusterip s --clusterip=None >/dev/null; k create job j --image=x --dry-run=client -o json | jq '.spec.suspend = true' | k create -f - >/dev/null
say get svc -o wide | steady
say get ns "$NS" --show-labels | steady
say get cm c --server-print=false | steady
say get cm c nope | steady
say get cm nope nada -o json
say get cm c -A
say get | head -n 4
say get cm c -o name --show-labels
say get cm/c secret
say get cm -l 'a b'
say get cm --field-selector a=b
