# Flags go anywhere, and mistakes get kubectl's first line.
k create cm a >/dev/null
first() { echo "> $*"; k "$@" 2>err; echo "rc=$?"; grep -v '^E[0-9]' err | head -n 1; }
while read -r line; do eval "first $line"; done <<'T'
-o name get cm a
--request-timeout=5 get cm a -oname
--request-timeout 5s get cm a --output name
--request-timeout=soon get cm a
get cm a -o=NAME --v=0
get cm a -o name --context=nope
get cm a -o name --cluster=nope
get cm a -o name --kubeconfig=absent
get cm a -o name --as=nobody
get cm a -o name --server=https://127.0.0.1:1
get cm a -o name --insecure-skip-tls-verify
get cm a --bogus
get cm a -Z
get cm a -o
get cm ''
get cm a -l x
create cm
create
apply
apply -f
logs nope
exec nope -- ls
T
try get cm a -o name --user=nope
try get cm a -o xml
try get cm a --chunk-size=x
try get cm a --watch=maybe
try delete cm a --timeout=5
try logs
