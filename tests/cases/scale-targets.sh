# scale takes names, type/name, a selector or --all; nothing to scale is an error.
{ dep a 0; dep b 0; } | k create -f - >/dev/null
k scale deploy a b --replicas=1
k scale --replicas 2 deployment -l app=b
k scale deploy/a --replicas=9 --dry-run=client
k get deploy -o jsonpath='{.items[*].spec.replicas}{"\n"}'
k scale deploy --all --replicas=0
k scale sts --all --replicas=0; echo "rc=$?"
k scale deploy a; echo "rc=$?"
k scale deploy a --replicas=; echo "rc=$?"
