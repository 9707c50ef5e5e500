# jsonpath range: literals, nested ranges, a range over a sub-path, and no added newline.
{ dep a 0 '{name: x, image: "x:1"}, {name: z, image: "z:1"}'; dep b 0; } | k create -f - >/dev/null
k get deploy -o jsonpath='{range .items[*]}{.metadata.name}{"\t"}{range .spec.template.spec.containers[*]}{.name}={.image},{end}{"\n"}{end}'
k get deploy -o jsonpath='{range .items[*].metadata}{.name}{";"}{end}'; echo '|'
k get deploy -o jsonpath="{range .items[*]}{@.metadata.name}{'\n'}{end}"
k get deploy -o jsonpath='names: {.items[*].metadata.name}\n'; echo '|'
k get sts -o jsonpath='{range .items[*]}{.metadata.name}{"\n"}{end}' | wc -c
