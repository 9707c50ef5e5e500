# Each generator prints the same object, and refuses the same arguments.
dep web 0 '{name: x, image: "x:1", ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP}]}' | k create -f - >/dev/null
while read -r line; do eval "say $line --dry-run=client -o json"; done <<'T'
create cm a --from-literal=a= --from-literal=b==c --from-literal='c=x,y' --from-literal='d="q"' --append-hash
create cm a --append-hash
create cm a --from-file=absent
create secret generic a --from-literal=a=1 --type=x/y --append-hash --save-config
create secret docker-registry a --docker-username=u --docker-password='p<"&' --docker-email=e@x --docker-server=r.io
create secret docker-registry a --docker-username=u
create ns a --save-config
create sa a
create quota a --hard=cpu=1000m,pods=2 --scopes=BestEffort
create priorityclass a --value=5 --description=d --global-default
create ingress a --class=c --rule='h.io/p*=s:80,tls=t' --rule='/=s:http' --rule='h.io/q=s:81,tls' --annotation=a=b --default-backend=d:80
create service nodeport a --tcp=80:8080 --node-port=30001
create service loadbalancer a --tcp=80,81:http
create service externalname a --external-name=x.io
create service clusterip a --clusterip=None
create pdb a --selector='a=b,c in (d)' --min-available=50%
create role a --verb=get,list --resource=po,deploy,pods/log --resource-name=n
create role a --verb=bogus,approve,proxy --resource=pods
run p --image=i --port=80 --expose -l a=b
create rolebinding a --clusterrole=view --serviceaccount=n:s --user=u --group=g
create job a --image=i
create cronjob a --image=i --schedule='* * * * *'
expose deploy web
expose deploy web --port=8 --target-port=http --name=n --type=NodePort -l a=b
expose deploy web --port=53
expose deploy nope
run p --image=i --env=A=1 --port=80 -l a=b --restart=Never
run p --image=i --overrides='{"spec":{"nodeName":"n"}}'
run p --image=i --port=80 --expose
run p
autoscale deploy web --max=3
autoscale deploy web --max=3 --cpu=500m --memory=70%
T
try create cm a --from-literal=a --dry-run=client
try create cm a --from-literal=a=1 --from-literal=a=2 --dry-run=client
try create cm a --from-literal='a b=1' --dry-run=client
try create cm a --from-env-file=absent --dry-run=client
try create secret generic a --from-literal=a=1 --from-literal=a=2 --dry-run=client
try autoscale deploy web --min=2 --max=3 --cpu-percent=50 --dry-run=client
for line in 'cm a' 'secret generic a' 'sa a' 'quota a' 'role a --verb=get --resource=po' 'rolebinding a --role=a' 'service clusterip a --tcp=80' 'pdb a --selector=a=b --min-available=1' 'ingress a --rule=/=s:80' 'deployment a --image=i -r 0'; do say create $line; say create $line; done
say create ns "$NS"; say create cm Bad_; say create token nope; say create token a --duration=1s
for line in 'expose deploy web' 'run p --image=i'; do say $line; say $line; done
try autoscale deploy web --max=2 --dry-run=server; try autoscale deploy web --max=2; try autoscale deploy web --max=2
