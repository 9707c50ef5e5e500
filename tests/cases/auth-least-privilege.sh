# A role with only the rights that kubectl needs, on one named object, is enough to restart, scale and apply.
dep web 0 | k apply -f - >/dev/null
k create role r --verb=get,patch --resource=deploy,deploy/scale --resource-name=web >/dev/null
k create role w --verb=list,watch --resource=deploy --resource-name=web >/dev/null
for r in r w; do k create rolebinding "$r" --role="$r" --serviceaccount="$NS:cron" >/dev/null; done
sleep 0.2 # the authorizer learns of new bindings through a watch
as="--as=system:serviceaccount:$NS:cron"
k "$as" rollout restart deploy/web
k "$as" scale deploy/web --replicas=0
dep web 0 '{name: main, image: "app:2"}' | k "$as" apply -f -
k "$as" rollout status deploy/web --timeout=10s | tail -1
k "$as" get deploy 2>&1 | grep -o Forbidden
