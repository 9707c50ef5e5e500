# --raw passes the path and query through and prints the body untouched.
{ cm a 'set: x'; cm b 'set: x'; } | k create -f - >/dev/null
kubectl get --raw /readyz; echo '|'
kubectl get --raw='/livez/ping'; echo '|'
kubectl get --raw "/api/v1/namespaces/$NS/configmaps?labelSelector=set%3Dx&limit=1" | jq -c '[.kind, .items[].metadata.name, .items[0].kind]'
kubectl get --raw "/api/v1/namespaces/$NS/configmaps/nope" 2>&1; echo "rc=$?"
