set -euo pipefail
password=$(aws ecr get-login-password)
for namespace in $(kubectl get namespaces -l ecr=true -o jsonpath='{.items[*].metadata.name}'); do
  kubectl create secret docker-registry ecr --dry-run=client -o json \
    --docker-server="$REGISTRY" --docker-username=AWS --docker-password="$password" |
    kubectl apply --server-side --force-conflicts -n "$namespace" -f -
done
