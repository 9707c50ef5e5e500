# An empty variable in place of a name or selector must fail and must never delete everything.
k create secret generic precious >/dev/null
none=
k delete secret $none; echo "rc=$?"
k delete secret "$none"; echo "rc=$?"
k delete secret -l "$none"; echo "rc=$?"
k delete "secret/$none"; echo "rc=$?"
k delete secret --field-selector "$none"; echo "rc=$?"
k delete secret --all=false; echo "rc=$?"
k get secret -o name
