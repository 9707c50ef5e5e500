# Rotation job: recreate an image pull secret and attach it to a service account, twice over.
set -euo pipefail
k create serviceaccount app >/dev/null
for password in first second; do
  k delete secret pull --ignore-not-found
  k create secret docker-registry pull \
    --docker-server=private-images --docker-username=AWS --docker-password="$password"
  k patch serviceaccount app -p '{"imagePullSecrets":[{"name":"pull"}]}'
done
k get secret pull -o json | jq -r '.data[".dockerconfigjson"] | @base64d | fromjson | .auths[] | .auth | @base64d'
k get sa app -o jsonpath='{.imagePullSecrets[*].name}{"\n"}'
