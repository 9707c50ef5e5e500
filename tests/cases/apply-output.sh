# apply -o prints one object bare and several as a List.
{ cm a; cm b; } | k apply -f - -o name
{ cm a; cm b; } | k apply -f - -o json | jq -c '[.kind, .items[].metadata.name]'
cm a | k apply -f - -o json | jq -r .kind
{ cm a; cm b; } | k apply -f - -o jsonpath='{.items[*].metadata.name}{"\n"}'
