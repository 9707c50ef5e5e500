# Boolean flags take =value but never the next word, short flags bundle, and "_" may stand for "-".
mkdir -p m/sub; cm c "run: $NS" > m/sub/c.yaml
k apply -Rf m
cm d | k create -f-
kubectl get cm -Al"run=$NS" -oname
k get cm c --no-headers=false | cut -d' ' -f1
k get cm c --no_headers=1 | cut -d' ' -f1
k get cm --ignore-not-found false -o name; echo "rc=$?"
k delete cm c --dry-run client; echo "rc=$?"
k get cm c -o name
