# A pod on a dead node stays Terminating after a plain delete and goes with --force --grace-period=0.
add_node
pod stuck '' "nodeName: $N" | sed 's/Seconds: 0/Seconds: 30/' | k create -f - >/dev/null
k delete pod stuck --wait=false
k get pod stuck --no-headers | awk '{print $3}'
k delete pod stuck --grace-period=0 --wait=false
k get pod stuck -o jsonpath='{.metadata.deletionGracePeriodSeconds}{"\n"}'
k delete pod stuck --force --grace-period=0
k get pods -o name | wc -l
