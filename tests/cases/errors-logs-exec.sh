# logs and exec pick the pod and container as kubectl does, and fail plainly when they cannot.
pod idle 'app: x' | k create -f - >/dev/null
k logs idle --tail=5; echo "pending rc=$?"
k logs -l app=none; echo "no match rc=$?"
k logs idle -c wrong 2>&1 | grep -o 'container wrong is not valid'
k logs gone 2>&1 | grep -o 'not found'
k exec -it idle -- true 2>err; echo "rc=$?"; grep -o 'does not have a host assigned' err
k exec idle true; echo "no dashes rc=$?"
