# The set verbs on unchanged objects, wildcards, init containers and CronJobs, and in dry runs.
dep a 0 '{name: x, image: "x:1"}, {name: z, image: "z:1"}' 'initContainers: [{name: i, image: "i:1"}]' | tee a.yaml | k create -f - >/dev/null
k create cronjob j --image=j:1 --schedule='0 0 1 1 *' >/dev/null; k create cm c --from-literal=a-b=1 --from-literal=c.d=2 >/dev/null
printf '# note\nA=1\n\nB=two words # why\nexport C=3\n' > vars
while read -r line; do eval "say $line" < vars; done <<'T'
set image deploy/a x=x:1
set image deploy/a x=x:1 -o name
set image deploy/a i=i:2 --dry-run=server
set image deploy/a '*=all:1' -o 'jsonpath={.spec.template.spec.containers[*].image} {..initContainers[*].image}'
set image deploy/a nope=n:1
set image deploy/a nope=n:1 x=x:3
set image cronjob/j j=j:2 --dry-run=client
set image cronjob j j=j:2
set image deploy/nope x=x:1
set image deploy/a
set image deploy,cronjob --all '*=all:2'
set image -f a.yaml --local x=x:9 -o yaml
set env deploy/a A=1
set env deploy/a A=1
set env deploy/a NOPE-
set env deploy/a -c nope A=3
set env deploy/a -c 'x*' -e B=1 -e C= --dry-run=client
set env deploy/a --from=configmap/c --keys=a-b
set env deploy/a --from=configmap/nope
set env deploy/a --list
set env deploy/a --list --resolve -c x
set env cronjob/j -e -
set env cronjob/j --list
set env deploy/a
set resources deploy/a --limits=cpu=0.5,memory=1024Mi
set resources deploy/a --limits=cpu=500m
set resources deploy/a -c x --requests=cpu=1
set resources deploy/a -c nope --requests=cpu=1m
set resources deploy/a -c i --requests=cpu=1m --dry-run=client
set resources deploy/a --limits=cpu=0,memory=0 -o 'jsonpath={.spec.template.spec.containers[*].resources}'
set serviceaccount deploy/a bot
set serviceaccount deploy/a bot
T
try set image cm/c x=x:1
try set env deploy/a A=2 --overwrite=false
try set env deploy/a 'a b=1' --dry-run=client
try set resources deploy/a --limits=cpu=lots
