# Changing an immutable object fails; --force deletes and recreates it.
{ cm c '' 'a: "1"'; echo 'immutable: true'; } | k apply -f -
{ cm c '' 'a: "2"'; echo 'immutable: true'; } > new.yaml
k apply -f new.yaml 2>err; echo "rc=$?"; grep -o 'field is immutable' err
k apply --force -f new.yaml
k get cm c -o jsonpath='{.data.a}{"\n"}'
