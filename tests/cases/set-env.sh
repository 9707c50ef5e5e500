# set env adds, changes, removes and lists variables, per container, and imports a key from a secret.
dep web 0 '{name: a, image: "a:1"}, {name: b, image: "b:1"}' | k create -f - >/dev/null
k create secret generic db --from-literal=db-user=u >/dev/null
k set env deploy/web MODE=fast URL='x=1,z=2' OLD=1
k set env deploy/web -c b MODE=slow OLD-
k set env deploy/web -c b MODE=slow; echo "rc=$?"
k set env deploy/web -c a --from=secret/db --prefix=APP_
k set env deploy/web --list
