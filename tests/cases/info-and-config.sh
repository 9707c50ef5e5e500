# What kubectl tells about the server, and how config edits a file.
k version -o json | jq -c '[.clientVersion.gitVersion, .serverVersion, .clientVersion.platform, keys]'
k version | cut -d: -f1; k api-versions | grep -v example.com; k cluster-info
say api-resources --api-group=apps -o wide
say api-resources --api-group= --namespaced=false --verbs=list -o name
say api-resources --api-group=batch --sort-by=kind --no-headers --cached
say api-resources --api-group=batch -o json
say auth can-i --list --as=nobody
say auth can-i get nodes --as=nobody
say auth can-i bogus pods
say events
export KUBECONFIG=$PWD/conf
c() { echo "> $*"; kubectl config "$@" 2>&1 | sed "s,$PWD,.,"; echo "rc=${PIPESTATUS[0]}"; }
while read -r line; do eval "c $line"; done <<'T'
view
view -o json
current-context
get-contexts
set-cluster a --server=https://127.0.0.1:1 --insecure-skip-tls-verify
set-credentials u --token=t
set-credentials e --exec-command=aws --exec-arg=eks --exec-arg=get-token --exec-env=A=1 --exec-api-version=client.authentication.k8s.io/v1beta1
set-context x --cluster=a --user=u
set-context --current --namespace=n
use-context nope
use-context x
set contexts.x.namespace n
set clusters.a.certificate-authority-data aGk=
set users.u.client-key-data hi --set-raw-bytes
view --raw -o json
unset contexts.x.namespace
unset users.nope
rename-context x y
rename-context x z
get-clusters
get-contexts nope
view --minify -o 'jsonpath={..server}'
delete-context y
delete-context y
delete-cluster a
delete-user u
view
T
