# The "create --dry-run=client -o yaml | apply" idiom creates, repeats and updates, and drops old keys.
put() { k create secret generic s "$@" --dry-run=client -o yaml | k apply -f -; }
put --from-literal=a=1 --from-literal=b=2
put --from-literal=a=1 --from-literal=b=2
put --from-literal=a=3
k get secret s -o jsonpath='{.data}{"\n"}'
k create configmap c --from-literal=flag=on --dry-run -o yaml | k label --local -f - team=x -o yaml | k apply -f -
k get cm c -o jsonpath='{.data} {.metadata.labels}{"\n"}'
