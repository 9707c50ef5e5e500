# Report job: the jq that reports lean on (grouping, regular expressions, reduce, formats and -e).
{ dep api 0 '{name: a, image: "shop/api:1.10", resources: {requests: {cpu: 250m}}}, {name: p, image: proxy}'
  dep web 0 '{name: a, image: "shop/web:latest", resources: {requests: {cpu: "1"}}}, {name: p, image: proxy}'; } | k create -f - >/dev/null
k get deploy -o json > all.json
jq '[.items[].spec.template.spec.containers[]]' all.json > containers.json
jq -r 'group_by(.image)[] | [.[0].image, length] | @csv' containers.json
jq -c 'map(.image | capture("^(?<repo>[^:]+)(:(?<tag>.+))?$") | .tag //= "latest") | unique_by(.repo)' containers.json
jq 'reduce (.[].resources.requests.cpu // empty) as $c (0; . + ($c | if endswith("m") then rtrimstr("m") | tonumber / 1000 else tonumber end))' containers.json
jq -r '.items[].metadata.labels | to_entries | map("\(.key | ascii_upcase)=\(.value | @sh)") | join(" ")' all.json
jq -s '{text: (.[0] | map(select(.image | test(":[0-9]") | not) | .image | sub("^shop/"; "")) | unique)}' containers.json
jq -e 'any(.[]; .securityContext.privileged)' containers.json; echo "rc=$?"
jq -r '.items[0].nothing' all.json; jq '.items[0].nothing[]' all.json; echo "rc=$?"
