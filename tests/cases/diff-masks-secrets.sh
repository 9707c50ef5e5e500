# diff shows which keys of a secret change but never their values.
secret() { k create secret generic s --from-literal=same=1 --from-literal="pass=$1" --dry-run=client -o yaml; }
secret old | k create -f -
secret new | k diff -f - > out; echo "rc=$?"
grep -E '^[-+ ]  (pass|same):' out
echo "values shown: $(grep -c "$(printf new | base64)" out)"
