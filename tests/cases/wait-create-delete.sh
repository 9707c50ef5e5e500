# wait --for=create and --for=delete follow the object; a condition on something missing fails at once.
( sleep 0.3; k create configmap late >/dev/null ) &
k wait --for=create cm/late --timeout=10s; wait
( sleep 0.3; k delete cm late >/dev/null ) &
k wait --for=delete cm/late --timeout=10s >/dev/null; echo "rc=$?"; wait
k wait --for=delete cm/never --timeout=10s; echo "rc=$?"
k wait --for=delete pod -l app=none --timeout=10s; echo "rc=$?"
k wait --for=condition=Ready pod/never --timeout=30s 2>&1 | grep -o NotFound
k wait --for=condition=Ready pod -l app=none --timeout=30s 2>&1; echo "rc=$?"
