# jsonpath filters: string and number comparison, inequality, existence and single quotes.
k create -f - >/dev/null <<'EOF'
{"apiVersion":"v1","kind":"Service","metadata":{"name":"s"},"spec":{"clusterIP":"None","ports":[
{"name":"http","port":80,"appProtocol":"http"},{"name":"https","port":443},{"name":"dns","port":53,"protocol":"UDP"}]}}
EOF
for f in '@.name=="https"' "@.name=='dns'" '@.protocol!="UDP"' '@.port>79' '@.port <= 80' '@.appProtocol' '@.name=="none"' '@.port=="80"' '@.port>1 && @.port<99'; do
  out=$(k get svc s -o jsonpath="{.spec.ports[?($f)].port}"); echo "$f -> [$out] rc=$?"
done
