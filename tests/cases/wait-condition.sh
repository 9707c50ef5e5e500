# wait matches conditions in any case or with =false, and an unmet one times out with status 1.
{ pod a 'set: x'; pod b 'set: x'; } | k create -f - >/dev/null
st() { k patch pod "$1" --subresource=status -p "{\"status\":{\"conditions\":[{\"type\":\"Ready\",\"status\":\"$2\"}]}}" >/dev/null; }
st a True; st b False
k wait --for=condition=ready pod/a --timeout=0
k wait --for condition=Ready=false pod b
k wait --for=condition=Ready pod -l set=x --timeout=2s 2>err; echo "rc=$?"; grep -o 'timed out waiting for the condition on pods/b' err
