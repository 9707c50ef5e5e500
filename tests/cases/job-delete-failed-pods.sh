# Cleanup job: remove evicted pods found with jq, errored ones found with grep, and the rest by field selector.
for p in evicted error finished waiting; do pod "$p" "run: $NS"; done | k create -f - >/dev/null
st() { k patch pod "$1" --subresource=status --type=merge -p "{\"status\":$2}" >/dev/null; }
st evicted '{"phase":"Failed","reason":"Evicted"}'; st error '{"phase":"Failed","reason":"Error"}'; st finished '{"phase":"Succeeded"}'
set -euo pipefail
kubectl get pods -A -l "run=$NS" -o json |
  jq -r '.items[] | select((.status.reason // "") | contains("Evict")) | "-n \(.metadata.namespace) \(.metadata.name)"' |
  xargs -r -L1 kubectl delete pod
k get pods --no-headers | grep -E 'Error|OOMKilled' | awk '{print $1}' | xargs --no-run-if-empty kubectl -n "$NS" delete pod
k delete pods --field-selector=status.phase==Succeeded
k get pods -o name
