# Label selectors (sets, negation, existence, last -l wins) and field selectors reach the server intact.
{ cm a 'set: x, env: dev'; cm b 'set: x, env: prod, keep: ""'; cm c 'set: x'; } | k create -f - >/dev/null
for s in 'env in (dev, prod)' 'set,env notin (dev)' 'set,!env' 'set,env!=prod' 'env==dev' 'keep='; do
  echo "$s: $(k get cm -l "$s" -o name | xargs)"
done
k get cm -l env=dev -l env=prod -o name
k get cm -l set --field-selector 'metadata.name!=a,metadata.name!=c' -o name
k get cm --field-selector data.x=1 2>&1 | grep -o BadRequest
k get cm a -l set=x; echo "rc=$?"
