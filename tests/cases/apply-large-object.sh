# An object too big for the last-applied annotation fails client-side and works server-side.
head -c 300000 /dev/zero | tr '\0' x > blob
k create configmap big --from-file=blob --dry-run=client -o json > big.json
k apply -f big.json 2>err; echo "rc=$?"; grep -o 'Too long' err
k apply --server-side -f big.json
k get cm big -o jsonpath='{.data.blob}' | wc -c
