# Flags and forms that scripts use now and then.
dep a 0 | tee a.yaml | k create --save-config -f - >/dev/null; cm c '' 'k: v' | tee c.yaml | k apply -f - >/dev/null; settle deploy/a
while read -r line; do eval "try $line" </dev/null | steady; done <<'T'
apply -f c.yaml --wait --timeout=5s --overwrite
apply -f c.yaml -f a.yaml --dry-run=client -o name
apply -f c.yaml --dry-run=client -o yaml
apply -f c.yaml -f c.yaml -o yaml
apply -f c.yaml --server-side --dry-run=server
apply view-last-applied -f c.yaml -f a.yaml
apply set-last-applied -f c.yaml
apply set-last-applied -f c.yaml --dry-run=client
create -f c.yaml -f a.yaml --dry-run=client -o yaml
replace -f c.yaml --dry-run=server
delete cm c --dry-run=client --force --grace-period=0
delete cm,deploy c a --dry-run=server --ignore-not-found
delete all --all --dry-run=client -o name | grep -v replicaset
get -f c.yaml -o jsonpath='{.kind}'
get -f - -o jsonpath='{.kind}' <c.yaml
get cm c -o wide -L a --show-kind
get deploy a -o wide --no-headers
get deploy -o name --no-headers
get cm c -o json --ignore-not-found
get cm nope -o jsonpath='{.kind}' --ignore-not-found
get secret -o json --ignore-not-found
get secret -o yaml --ignore-not-found
get cm c --namespace= -o name
wait deploy/a --for=condition=available=TRUE
wait deploy/a --for='jsonpath={.status.conditions[?(@.type=="Available")].status}=True'
wait deploy/a --for='jsonpath={.status.conditions[*].status}'
wait deploy/a --for=condition=Available -o 'jsonpath={.kind}'
rollout status -f a.yaml --watch=false
rollout history deploy a -o name | cut -c1-17
rollout restart deploy a -o name
scale -f a.yaml --replicas=0 --timeout=5s
scale deploy/a --replicas=3 --dry-run=client -o 'jsonpath={.spec.replicas}'
scale deploy/a --replicas=3 --dry-run=server -o 'jsonpath={.spec.replicas}'
expose -f a.yaml --port=80 --dry-run=client -o yaml
expose deploy a --port=80,81 --dry-run=client -o yaml
expose deploy a --port=80 --protocol=UDP --cluster-ip=None --dry-run=client -o yaml
run p --image=i --dry-run=client -o yaml --command -- sh -c 'a b'
create deploy d --image=a/b:1 --port=80 --dry-run=server
create secret generic s --dry-run=client -o yaml --from-literal=a=
create cm e --dry-run=client -o yaml --from-literal a=1 --from-file=c.yaml
create clusterrolebinding b --clusterrole=a --user=u,v --user=u --dry-run=client -o yaml
create service clusterip s --tcp=80:80 --dry-run=client -o yaml
create pdb p --selector=a=b --max-unavailable=1 --dry-run=client -o yaml
set env -f a.yaml --local A=1 -o json
set env -f a.yaml --local A- -o yaml
set image -f a.yaml --local main=app:1 -o yaml
set image -f a.yaml main=app:1 --dry-run=client -o 'jsonpath={.kind}'
set resources -f a.yaml --local --limits=cpu=1 -o name
auth can-i '*' '*' -q
auth can-i get pods/x --subresource=log --as=system:serviceaccount:a:b
version --client --short
T
