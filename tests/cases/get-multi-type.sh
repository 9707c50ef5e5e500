# Several types give one table each with a blank line between, kind-prefixed names and no table for an empty type.
cm a 'set: x' | k create -f - >/dev/null
echo '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a","labels":{"set":"x"}}}' | k create -f - >/dev/null
k get secret,pods,cm -l set=x | sed -E 's/ +([0-9]+s|AGE)$//'
k get secret,cm -l set=x --no-headers | cut -d' ' -f1
k get cm/a secret/a | cut -d' ' -f1
k get cm,secret a -o name
k get cm a secret/a; echo "rc=$?"
