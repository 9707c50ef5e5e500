# Stateful sets and daemon sets have their own sentences; OnDelete and config maps are errors.
{ dep db 0 | sed 's/: Deployment/: StatefulSet/'
  dep manual 0 | sed 's/: Deployment/: StatefulSet/; s/^spec:/&\n  updateStrategy: {type: OnDelete}/'
  dep agent 0 '' "nodeSelector: {pool: $NS}" | sed 's/: Deployment/: DaemonSet/; /replicas/d'; } | k create -f - >/dev/null
k rollout status sts/db --timeout=10s | tail -1
k rollout status ds/agent --timeout=10s | tail -1
k rollout status sts/manual --timeout=10s; echo "rc=$?"
k create configmap c >/dev/null; k rollout status cm/c; echo "rc=$?"
