# Client and server dry runs say what would happen and change nothing.
cm c '' 'a: "1"' | k apply --dry-run=client -f -
cm c '' 'a: "1"' | k apply --dry-run=server -f -
k get cm c --ignore-not-found -o name | wc -l
cm c '' 'a: "1"' | k apply --dry-run=none -f -
cm c '' 'a: "2"' | k apply --dry-run=server -f - -o jsonpath='{.data.a}{"\n"}'
cm c '' 'a: "2"' | k apply --dry-run -f -
cm d '' 'a: "2"' | k apply --server-side --dry-run=server -f -
k get cm c -o jsonpath='{.data.a}{"\n"}'
