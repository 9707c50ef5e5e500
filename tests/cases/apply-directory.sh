# A directory is read in name order, only .yaml, .yml and .json, and below the top only with -R.
mkdir -p m/sub empty
cm ten > m/10.yaml; cm two > m/2.yml; cm skipped > m/notes.txt; cm deep > m/sub/a.yaml; cm extra > extra.txt
echo '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"js"}}' > m/z.json
k apply -f m/
k apply -R -f m -f extra.txt -o name
k apply -f 'm/*.yml,extra.txt' -o name
k apply -f empty; echo "rc=$?"
k apply -f <(cm piped)
