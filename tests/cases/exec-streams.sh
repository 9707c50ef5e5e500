# exec passes arguments, streams and the exit code, and reads stdin only with -i.
# Needs the kubelet.
pod p | k create -f - >/dev/null
k exec p -- printf '%s|' 'a b' '&c=d' -n; echo
k exec p -c main -- sh -c 'echo "$CONTAINER"; echo oops >&2; exit 7' 2>err; echo "rc=$?"; cat err
echo unread | k exec p -- cat
echo read | k exec -it pod/p -- cat 2>err; cat err
seq 200000 | k exec -i p -- cat | cksum
yes | k exec -i p -- head -1
printf '\x00\xff' | k exec -i p -- cat | od -An -tx1
