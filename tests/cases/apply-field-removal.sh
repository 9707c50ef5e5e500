# Three-way merge: keys dropped from the manifest go, keys added by others stay, drift is undone.
cm c 'mine: a, old: b' 'keep: "1", drop: "2"' | k apply -f -
k patch cm c -p '{"metadata":{"labels":{"theirs":"x"}},"data":{"keep":"drift","foreign":"3"}}' >/dev/null
cm c 'mine: a' 'keep: "1"' | k apply -f -
k get cm c -o jsonpath='{.metadata.labels} {.data}{"\n"}'
cm c 'mine: a' 'keep: "1", foreign: null' | k apply -f -
k get cm c -o jsonpath='{.data}{"\n"}'
