# A misspelt field is refused by default, warned about with --validate=warn and dropped with --validate=false.
for v in '' --validate=warn --validate=false; do
  { cm "c${v#*=}"; echo 'dataa: {a: b}'; } | k apply $v -f - 2>err
  echo "rc=$? mentions=$(grep -c 'unknown field' err)"
done
printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: twice}\ndata:\n  a: first\n  a: second\n' | k apply -f - -o jsonpath='{.data}'; echo " rc=$?"
printf 'kind: ConfigMap\nmetadata: {name: x}\n' | k apply -f -; echo "rc=$?"
