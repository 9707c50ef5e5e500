# What every script in cases/ starts with. $NS is a namespace of its own.
k() { kubectl -n "$NS" "$@"; }
cm() { # name, labels, data
  printf -- '---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  labels: {%s}\ndata: {%s}\n' "$1" "${2-}" "${3-}"
}
dep() { # name, replicas, containers, more pod spec fields
  local main='{name: main, image: "app:1"}'
  cat <<EOF
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: $1, labels: {app: $1}}
spec:
  replicas: $2
  selector: {matchLabels: {app: $1}}
  template:
    metadata: {labels: {app: $1}}
    spec: {containers: [${3:-$main}], ${4-}}
EOF
}
pod() { # name, labels, more spec fields
  printf -- '---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: "app:1"}], %s}}\n' "$1" "${2-}" "${3-}"
}
settle() { # until the controller has seen the latest spec of a workload
  for _ in $(seq 40); do
    [ "$(k get "$1" -o json | jq '.metadata.generation == .status.observedGeneration')" = true ] && return; sleep 0.1
  done
}
widget() { printf -- '---\napiVersion: %s/v1\nkind: Widget\nmetadata: {name: %s}\nspec: {%s}\n' "$G" "$1" "$2"; }
write_crd() { # crd.yaml, for the type $W in the group $G
  G="$NS.example.com"; W="widgets.$G"
  trap 'kubectl delete crd "$W" --wait=false >/dev/null 2>&1 || true' EXIT
  cat > crd.yaml <<EOF
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: $W}
spec:
  group: $G
  scope: Namespaced
  names: {plural: widgets, singular: widget, kind: Widget, shortNames: [w$NS], categories: [c$NS]}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
    additionalPrinterColumns:
    - {name: Size, type: integer, jsonPath: .spec.size}
    - {name: Paint Colour, type: string, jsonPath: .spec.colour, priority: 1}
EOF
}
await_crd() { for _ in $(seq 50); do kubectl get --raw "/apis/$G/v1" >/dev/null 2>&1 && break; sleep 0.1; done; }
add_node() { # named $N
  N="$NS-node"
  trap 'kubectl delete node "$N" --wait=false >/dev/null 2>&1 || true' EXIT
  kubectl create -f - >/dev/null <<EOF
apiVersion: v1
kind: Node
metadata: {name: $N, labels: {pool: $NS}}
EOF
}
try() { echo "> $*"; k "$@"; echo "rc=$?"; } # a command, its stdout and its exit code
say() { try "$@" 2>&1; } # and its stderr too
steady() { # without what differs between two runs
  sed -E 's/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/UID/g; s/20[0-9-]{8}T[0-9:]{8}Z/TIME/g; s/(resourceVersion"?: ?)"[0-9]+"/\1N/g; s/ [0-9]+s( +|$)/ AGE /'
}
use_sample_kubeconfig() { # in the file kc
  cat > kc <<'EOF'
apiVersion: v1
kind: Config
current-context: stage
clusters:
- {name: stage, cluster: {server: "https://stage.invalid", certificate-authority-data: bm90IGEgQ0E=}}
- {name: prod, cluster: {server: "https://prod.invalid"}}
users:
- {name: ci, user: {token: made-up}}
contexts:
- {name: stage, context: {cluster: stage, user: ci}}
- {name: prod, context: {cluster: prod, user: ci, namespace: shop}}
EOF
  export KUBECONFIG="$PWD/kc"
}
