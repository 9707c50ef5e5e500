# Night job: note each deployment's size in an annotation and scale to zero; the morning job restores it.
{ dep api 2; dep idle 0; dep vital 1; } | k create -f - >/dev/null
set -euo pipefail
sizes() { k get deploy -o custom-columns='NAME:.metadata.name,SIZE:.spec.replicas,SAVED:.metadata.annotations.example\.com/day-size'; }
k get deploy -l 'app!=vital' -o jsonpath='{range .items[?(@.spec.replicas>0)]}{.metadata.name} {.spec.replicas}{"\n"}{end}' |
  while read -r name size; do
    k annotate deploy "$name" --overwrite "example.com/day-size=$size"
    k scale deploy "$name" --replicas=0
  done
sizes
k get deploy -o json | jq -r '.items[] | .metadata | select(.annotations["example.com/day-size"]) | [.name, .annotations["example.com/day-size"]] | @tsv' |
  while IFS=$'\t' read -r name size; do
    k scale "deploy/$name" --replicas="$size"
    k annotate "deploy/$name" example.com/day-size-
  done
sizes
