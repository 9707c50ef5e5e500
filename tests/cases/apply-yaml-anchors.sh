# Anchors, aliases, merge keys and block scalars are resolved.
k apply -f - <<'EOF'
apiVersion: v1
kind: ConfigMap
metadata:
  name: &name c
  labels: &common
    team: pay
    tier: web
data:
  <<: *common
  tier: db
  self: *name
  folded: >-
    one
    two
  inner: |
    a
    ---
    b
  kept: |+
    x

EOF
k get cm c -o jsonpath='{.data}{"\n"}'
