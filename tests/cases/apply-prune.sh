# --prune deletes only objects that match the selector, were applied before, and are no longer listed.
{ cm a "set: $NS" 'k: v'; cm b "set: $NS"; cm other 'set: z'; } | k apply -f - >/dev/null
cm by-hand "set: $NS" | k create -f - >/dev/null
cm a "set: $NS" 'k: v' | k apply --prune -l "set=$NS" --prune-allowlist=core/v1/ConfigMap --dry-run=client -f -
{ cm a "set: $NS" 'k: v'; cm unlabelled; } | k apply --prune -l "set=$NS" -f -
k get cm -l set -o name
cm a "set: $NS" | k apply --prune -f -; echo "rc=$?"
