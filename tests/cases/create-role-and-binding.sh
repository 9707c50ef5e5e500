# create role resolves short names into API groups; a binding sorts out users, groups and service accounts.
k create role ops --verb=get,list --verb=patch --resource=po,deploy,deployments/scale --resource=pods/log --dry-run=client -o yaml
k create role one --verb=get --resource=secrets --resource-name=pull
k create rolebinding b --role=one --serviceaccount="$NS:bot" --user=ann --group=devs --dry-run=client -o yaml
k create rolebinding b --clusterrole=view --serviceaccount=bot; echo "rc=$?"
