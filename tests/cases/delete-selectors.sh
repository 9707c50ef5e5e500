# Deleting by label, field or --all; an empty match exits 0 and says so on stdout.
for n in a b c d; do echo "{\"apiVersion\":\"v1\",\"kind\":\"Secret\",\"metadata\":{\"name\":\"$n\",\"labels\":{\"id\":\"$n\"}}}"; done | k create -f - >/dev/null
k delete secret,cm -l 'id in (a,b)'
k delete secret -l id=none; echo "rc=$?"
k delete secret --field-selector metadata.name=c
k delete secret --all
k delete secret --all; echo "rc=$?"
