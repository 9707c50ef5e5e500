# A refusal carries the server's Forbidden text, is not hidden by --ignore-not-found, and does not leak to the next call.
k create configmap c >/dev/null
k get cm c --as="$NS-nobody" 2>&1; echo "rc=$?"
k delete cm c --as="$NS-nobody" --ignore-not-found 2>&1 | grep -o Forbidden
k get cm c -o name
