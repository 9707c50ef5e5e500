# Backup job: dump labelled objects of several types to one file each, delete them, and restore from the directory.
set -euo pipefail
{ dep web 0; cm web 'app: web' 'port: "80", debug: "no"'; } | k create -f - >/dev/null
for object in $(k get -o=name cm,secret,deploy -l app=web); do
  mkdir -p "dump/$(dirname "$object")"
  k get -o=yaml "$object" | awk '!/^  (uid|resourceVersion|creationTimestamp|generation):/' > "dump/$object.yaml"
done
ls dump/*/*
k delete cm,deploy -l app=web
k apply -R -f dump
k get cm web -o jsonpath='{.data}{"\n"}'
