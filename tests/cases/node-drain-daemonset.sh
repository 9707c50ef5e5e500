# drain stops at a daemon set's pod unless told to ignore it, and never evicts it or a mirror pod.
add_node
dep agent 0 '' "nodeSelector: {absent: $NS}" | sed 's/: Deployment/: DaemonSet/; /replicas/d' | k create -f - >/dev/null
uid=$(k get ds agent -o jsonpath='{.metadata.uid}')
{ pod agent-1 'app: agent' "nodeName: $N" | sed "s/name: agent-1/&, ownerReferences: [{apiVersion: apps\/v1, kind: DaemonSet, name: agent, uid: $uid, controller: true}]/; s/Seconds: 0/Seconds: 60/"
  pod static '' "nodeName: $N" | sed 's/name: static/&, annotations: {kubernetes.io\/config.mirror: x}/'; } | k create -f - >/dev/null
kubectl drain "$N" 2>err; echo "rc=$?"; grep -o 'DaemonSet-managed' err | head -1
kubectl drain "$N" --ignore-daemonsets --timeout=10s; echo "rc=$?"
k get pods -o name
k delete pods --all --force --grace-period=0 >/dev/null 2>&1
