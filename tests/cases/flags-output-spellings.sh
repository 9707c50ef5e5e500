# Every spelling of the output flag means the same, and the last one wins.
k create configmap c --from-literal=a=1 >/dev/null
for o in -oname -o=name '-o name' --output=name '--output name' '-o json -o name' '-o NAME' '-ojsonpath={.data.a}' '-o=jsonpath={.data.a}' '-o jsonpath --template={.data.a}'; do
  echo "$o: $(k get cm c $o)"
done
k get cm c -oyaml | head -3
k get cm c -o=json | jq -c .data
