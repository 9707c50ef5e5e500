# -o name prints the lower-case kind with its API group, and that form is accepted back.
k create deployment web --image=app:1 --replicas=0 >/dev/null
k create role reader --verb=get --resource=pods >/dev/null
k create cronjob tick --image=app:1 --schedule='0 0 1 1 *' >/dev/null
k get deploy,roles,cj -o name | tee names
k get $(cat names) -o jsonpath='{.items[*].kind}{"\n"}'
kubectl get ns "$NS" -o name
