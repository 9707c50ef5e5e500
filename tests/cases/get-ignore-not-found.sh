# A missing name fails while the others still print; --ignore-not-found is silent and exits 0.
k create configmap here >/dev/null
k get cm gone here -o name; echo "rc=$?"
k get cm gone here -o name --ignore-not-found; echo "rc=$?"
for o in name json yaml wide 'jsonpath={.kind}'; do echo "$o: [$(k get cm gone --ignore-not-found -o "$o" 2>&1)]"; done
k get cm gone -o json; echo "rc=$?"
k get cm gone lost -o json; echo "rc=$?"
k get nosuchtype x --ignore-not-found; echo "rc=$?"
