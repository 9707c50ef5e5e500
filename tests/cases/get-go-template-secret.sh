# go-template with base64decode, index for dotted keys, sorted map iteration and number comparison.
k create secret generic s --from-literal=user=bob --from-literal=a.key='p w' >/dev/null
k create deployment web --image=app:1 --replicas=0 >/dev/null
k get secret s -o go-template='{{range $k, $v := .data}}{{$k}}={{$v | base64decode}}{{"\n"}}{{end}}'
k get secret s -o go-template='{{index .data "a.key" | base64decode}} {{index .data "nope"}}{{"\n"}}'
k get deploy web -o go-template='{{if gt .spec.progressDeadlineSeconds 60}}long{{end}} {{.spec.progressDeadlineSeconds}} {{or .status.readyReplicas 0}}{{"\n"}}'
k get secret s -o go-template='{{nosuch .data}}'; echo "rc=$?"
