# get | sed | replace works once, a stale copy conflicts, and --force deletes and recreates.
cm c '' 'mode: old' | k create -f -
k get cm c -o yaml > saved.yaml
sed 's/mode: old/mode: new/' saved.yaml | k replace -f -
k replace -f saved.yaml 2>err; echo "rc=$?"; grep -o Conflict err
cm c '' 'mode: forced' | k replace --force -f -
cm absent | k replace --force -f -
k get cm c -o jsonpath='{.data.mode}{"\n"}'
