# jsonpath prints maps and lists as compact JSON; slices, negative indexes, unions and recursive descent work.
dep web 0 '{name: a, image: "a:1", args: [x, "p&q"]}, {name: b, image: "b:1"}, {name: c, image: "c:1"}' | k create -f - >/dev/null
c=.spec.template.spec.containers
for p in .spec.selector "$c[0].args" "$c[0].args[*]" "$c[-1:].name" "$c[-1].name" "$c[0:2].name" "$c[0,2].name" "$c[*]['name','image']" ..image '$.spec.replicas'; do
  k get deploy web -o jsonpath="{$p}"; echo
done
k get deploy web -o jsonpath-as-json="{$c[*].name}"
