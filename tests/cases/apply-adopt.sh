# Applying over an object made by create keeps its other keys; after create --save-config they are removed.
cm plain '' 'a: "1", b: "2"' | k create -f -
cm saved '' 'a: "1", b: "2"' | k create --save-config -f -
{ cm plain '' 'a: "1"'; cm saved '' 'a: "1"'; } | k apply -f - 2>err
grep -c 'is missing the' err
k get cm plain saved -o jsonpath='{range .items[*]}{.metadata.name} {.data}{"\n"}{end}'
