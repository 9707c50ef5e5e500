# "get all" covers workloads and services in kubectl's order, but not config maps, secrets or roles.
k create cronjob tick --image=app:1 --schedule='0 0 1 1 *' >/dev/null
k create service clusterip web --clusterip=None >/dev/null
k create deployment web --image=app:1 --replicas=0 >/dev/null
k create configmap c >/dev/null
k get all -o name | grep -v '^replicaset'
k get all | cut -d' ' -f1 | grep / | grep -v '^replicaset'
