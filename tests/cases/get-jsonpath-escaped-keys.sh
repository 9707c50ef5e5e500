# Keys with dots, slashes and dashes: backslash escapes work, and brackets still need the escape.
k create secret generic s --from-literal=ca.crt=PEM --from-literal=.hidden=dot --from-literal=db-pass=pw >/dev/null
k label secret s app.kubernetes.io/name=shop >/dev/null
for p in '.data.ca\.crt' ".data['ca\.crt']" ".data['ca.crt']" '.data.ca.crt' '.data.\.hidden' '.data.db-pass' '.metadata.labels.app\.kubernetes\.io/name'; do
  printf '%s -> [%s]\n' "$p" "$(k get secret s -o jsonpath="{$p}")"
done
k get secret s -o jsonpath='{.data.ca\.crt}' | base64 -d
