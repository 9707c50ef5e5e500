# A TLS secret stores both files unchanged, and files that are not a key pair are refused.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=throwaway.invalid -keyout tls.key -out tls.crt 2>/dev/null
k create secret tls site --cert=tls.crt --key tls.key
k get secret site -o json | jq -c '.type, (.data | keys)'
[ "$(k get secret site -o jsonpath='{.data.tls\.crt}' | base64 -d | cksum)" = "$(cksum < tls.crt)" ] && echo unchanged
k create secret tls swapped --cert=tls.key --key=tls.crt; echo "rc=$?"
: > empty; k create secret tls blank --cert=empty --key=tls.key; echo "rc=$?"
