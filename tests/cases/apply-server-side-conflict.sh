# Server-side apply: a second manager conflicts and fails until --force-conflicts.
cm c '' 'a: "1", b: "1"' | k apply --server-side -f -
cm c '' 'a: "1", b: "1"' | k apply --server-side -f -
cm c '' 'a: "2"' | k apply --server-side --field-manager=ci -f - 2>err; echo "rc=$?"
grep -Eo 'conflicts? with "kubectl"' err
cm c '' 'a: "2"' | k apply --server-side --field-manager=ci --force-conflicts -f -
k get cm c --show-managed-fields -o json | jq -c '.data, ([.metadata.managedFields[].manager] | sort)'
cm c | k apply --force-conflicts -f -; echo "rc=$?"
