# Switching the rollout strategy or a volume's source clears the defaults of the old choice.
dep web 0 '' 'volumes: [{name: v}]' | k apply -f -
dep web 0 '' 'volumes: [{name: v, configMap: {name: c}}]' | sed 's/^spec:/&\n  strategy: {type: Recreate}/' | k apply -f -
k get deploy web -o jsonpath='{.spec.strategy} {.spec.template.spec.volumes}{"\n"}'
