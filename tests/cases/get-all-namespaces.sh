# -A adds a NAMESPACE column, beats -n, and is refused together with a name.
OTHER="$NS-b"
trap 'kubectl delete namespace "$OTHER" --wait=false >/dev/null 2>&1 || true' EXIT
kubectl create namespace "$OTHER" >/dev/null
cm first "run: $NS" | k create -f - >/dev/null
cm second "run: $NS" | kubectl -n "$OTHER" create -f - >/dev/null
kubectl get cm -A -l "run=$NS" > table
head -1 table | xargs; awk 'NR>1 {print $2, $1, $3}' table | sort
k get cm --all-namespaces -l "run=$NS" -o name | sort
kubectl get ns -A "$NS" | awk '{print $1, $2}'
kubectl get cm first -A; echo "rc=$?"
