# A YAML syntax error in the middle of a stream: what is applied, what is not, and the exit status.
{ cm before 'set: x'; printf -- '---\nkind: [unclosed\n'; cm after 'set: x'; } | k apply -f -; echo "rc=$?"
k get cm -l set=x -o name
printf 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: tab\n' | k apply -f -; echo "rc=$?"
printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: n1, labels: {v: 1.0}}\n' | k apply -f -; echo "rc=$?"
