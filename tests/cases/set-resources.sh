# set resources merges limits and requests into the chosen containers; set serviceaccount sets the account.
dep web 0 '{name: a, image: "a:1", resources: {limits: {memory: 1Gi}}}, {name: b, image: "b:1"}' | k create -f - >/dev/null
k set resources deploy web -c a --limits=cpu=0.5 --requests=cpu=100m,memory=64Mi
k set resources deploy web --limits=cpu=lots; echo "rc=$?"
k set serviceaccount deploy web bot
k get deploy web -o json | jq -c '.spec.template.spec | .serviceAccountName, .containers[].resources'
