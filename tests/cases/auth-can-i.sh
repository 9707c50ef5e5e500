# can-i prints yes or no, exits 0 or 1, and understands names, subresources, URLs and --quiet.
k create role r --verb=get --resource=pods/log,deploy >/dev/null
k create role one --verb=delete --resource=secrets --resource-name=pull >/dev/null
for r in r one; do k create rolebinding "$r" --role="$r" --user="$NS-ann" >/dev/null; done
sleep 0.2 # the authorizer learns of new bindings through a watch
for q in 'get deploy' 'get pods' 'get pods --subresource=log' 'delete secret/pull' 'delete secrets' 'get deploy -A' 'get /healthz' 'get pods -q'; do
  echo "$q: $(k auth can-i $q --as "$NS-ann"; echo "rc=$?")" | xargs
done
kubectl auth can-i '*' '*'
