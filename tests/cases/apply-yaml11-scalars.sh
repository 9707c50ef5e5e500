# Manifests are YAML 1.1: yes and on are booleans, 0644 is octal, and keys like 80 or no become strings.
dep web 0 '{name: main, image: "app:1", stdin: on, tty: No}' 'enableServiceLinks: yes, terminationGracePeriodSeconds: 1_0, volumes: [{name: a, secret: {secretName: s, defaultMode: 0644}}, {name: b, secret: {secretName: s, defaultMode: 0o400}}, {name: c, secret: {secretName: s, defaultMode: 0x1ff}}, {name: d, secret: {secretName: s, defaultMode: 0400}}]' | k apply -f -
k get deploy web -o json | jq -c '.spec.template.spec | [.enableServiceLinks, .containers[0].stdin, .containers[0].tty, .terminationGracePeriodSeconds, .volumes[].secret.defaultMode]'
k apply -f - -o jsonpath='{.data}{"\n"}' <<'EOF'
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  80: web
  no: norway
  day: 2001-02-03
  time: 12:30:45
  tagged: !!str 007
EOF
printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: d}\ndata: {flag: yes}\n' | k apply -f -; echo "rc=$?"
