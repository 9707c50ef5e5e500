# delete -f works in file order, accepts the output of get, and tolerates empty input.
{ cm b; cm a; } > two.yaml
k create -f two.yaml >/dev/null
k delete -f two.yaml
k delete -f two.yaml; echo "rc=$?"
k delete -f two.yaml --ignore-not-found=true; echo "rc=$?"
cm c 'set: x' | k create -f - >/dev/null
k get cm -l set=x -o json | kubectl delete -f -
k get cm -l set=x -o json | kubectl delete -f -; echo "rc=$?"
