# Access job: splice a role into the YAML text inside a config map with awk, only if it is not there yet.
set -euo pipefail
printf -- '- rolearn: role/nodes\n  username: system:node:{{EC2PrivateDNSName}}\n  groups:\n  - system:nodes\n' > roles
k create configmap aws-auth --from-file=mapRoles=roles >/dev/null
for _ in 1 2; do
  if k get cm aws-auth -o jsonpath='{.data.mapRoles}' | grep -c role/deployer >/dev/null; then echo 'already mapped'; continue; fi
  k get configmap/aws-auth -o yaml |
    awk '{print} $0 == "  mapRoles: |" {print "    - rolearn: role/deployer"; print "      username: deployer"}' > edited.yaml
  k patch configmap/aws-auth --patch "$(cat edited.yaml)"
done
k get cm aws-auth -o jsonpath='{.data.mapRoles}'
