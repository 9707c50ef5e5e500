# annotate keeps "=", JSON, newlines and a trailing dash in values, and guards existing ones.
k create serviceaccount bot >/dev/null
k annotate sa bot example.com/role='arn:aws:iam::000000000000:role/a=b' json='{"a": [1,2]}' text=$'one\ntwo' dash=ends-
k annotate sa bot dash=other; echo "rc=$?"
k annotate sa bot dash=ends-; echo "rc=$?"
k annotate --overwrite sa bot json=0 text-
k annotate sa bot late=1 --resource-version=1; echo "rc=$?"
k get sa bot -o jsonpath='{.metadata.annotations}{"\n"}'
