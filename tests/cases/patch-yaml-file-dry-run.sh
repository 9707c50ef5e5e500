# A patch may be YAML, inline or from a file; dry runs and --local change nothing.
cm c '' 'a: "1"' > c.yaml; k create -f c.yaml >/dev/null
k patch cm c -p $'data:\n  b: "2"'
printf 'data:\n  text: |\n    one\n    two\n' > p.yaml
k patch -f c.yaml --patch-file p.yaml
k patch cm c -p '{"data":{"a":"server"}}' --dry-run=server
k patch cm c -p '{"data":{"a":"client"}}' --dry-run=client -o jsonpath='{.data.a}{"\n"}'
k patch --local -f c.yaml --type=merge -p '{"data":{"a":"local"}}' -o yaml
k get cm c -o jsonpath='{.data}{"\n"}'
