# set image --local rewrites a manifest without the cluster, and the old --record flag still sets a change cause.
dep web 0 > web.yaml
kubectl set image -f web.yaml main=app:2 --local -o yaml
k create -f web.yaml >/dev/null
k set image deploy/web main=app:3 --record
k get deploy web -o jsonpath='{.metadata.annotations.kubernetes\.io/change-cause}' | grep -o 'set image deploy/web main=app:3'
