# Values that the server rewrites (stringData, quantities) make every apply say configured; service defaults do not.
{ dep web 0 '{name: main, image: "app:1", resources: {requests: {cpu: 0.5, memory: 1024Mi}}}'; cat <<'EOF'
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
EOF
} > app.yaml
k apply -f app.yaml; k apply -f app.yaml
k get deploy web -o jsonpath='{..requests}{"\n"}'
