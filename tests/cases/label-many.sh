# label works on a selector, --all, several names and cluster-scoped objects, and honours --dry-run.
for n in a b; do k create secret generic "$n" >/dev/null; done
k label secret --all set=x
k label secret -l set=x dry=run --dry-run=client
k label secret/a secret/b more=1 -o name
k label secret -l set=none z=1; echo "rc=$?"
kubectl label ns "$NS" team=pay --overwrite=true
k get secret -o jsonpath='{.items[*].metadata.labels}{"\n"}'
