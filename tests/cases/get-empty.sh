# An empty result exits 0; the notice goes to stderr, and json and yaml print an empty List.
k get pods | wc -c
k get pods 2>&1; echo "rc=$?"
k get pods --no-headers 2>&1 | wc -l
k get pods -o name 2>&1 | wc -c
k get pods -o json
k get pods -o yaml
k get pods -o custom-columns=NAME:.metadata.name
k get pods -o jsonpath='{.items[*].metadata.name}'; echo "rc=$?"
