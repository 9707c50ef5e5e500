# --subresource reads the scale and status views, and fails for a type that lacks them.
k create deployment web --image=app:1 --replicas=0 >/dev/null
k create configmap c >/dev/null
k get deploy web --subresource=scale -o jsonpath='{.apiVersion} {.kind} {.status.selector}{"\n"}'
k get deploy web --subresource=scale | awk '{print $1, $2, $3}'
k get deploy web --subresource=status -o name
k get cm c --subresource=status; echo "rc=$?"
