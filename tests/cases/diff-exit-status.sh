# diff exits 0 for no change, 1 for a change or a new object, and above 1 for an error; it writes nothing.
cm c '' 'a: "1", b: "2"' > c.yaml
k diff -f c.yaml >/dev/null; echo "new rc=$?"
k apply -f c.yaml
k diff -f c.yaml; echo "same rc=$?"
cm c '' 'a: "9"' | k diff -f - | grep -E '^[-+] '; echo "changed rc=${PIPESTATUS[1]}"
cm Bad_Name | k diff -f -; echo "invalid rc=$?"
k diff -f absent.yaml; echo "no file rc=$?"
k get cm c -o jsonpath='{.data}{"\n"}'
