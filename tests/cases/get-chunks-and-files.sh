# Paged lists come back whole with one header, and -f looks up the objects that a manifest names.
for i in 1 2 3 4 5; do cm "c$i" 'set: x'; done > all.yaml
k create -f all.yaml >/dev/null
k get cm -l set=x --chunk-size=2 | cut -d' ' -f1 | xargs
k get cm -l set=x --chunk-size=2 -o json | jq -c '[(.items | length), .metadata]'
k get -f all.yaml -o jsonpath='{.items[*].metadata.name}{"\n"}'
