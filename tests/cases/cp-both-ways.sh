# cp copies files and trees in both directions. The stand-in's container sees this machine's files.
# Needs the kubelet.
pod p | k create -f - >/dev/null
mkdir -p tree/sub pod; echo one > tree/a; seq 100000 > tree/sub/b; chmod +x tree/a
k cp tree/a "p:$PWD/pod/renamed"
kubectl cp tree "$NS/p:$PWD/pod" -c main
k cp tree "p:$PWD/pod/copy"
k cp "p:$PWD/pod/tree" back >/dev/null # whether tar's remark gets out before kubectl exits is a race
k cp "p:$PWD/pod/renamed" single >/dev/null
cksum pod/renamed pod/tree/a pod/copy/sub/b back/a back/sub/b single
[ -x pod/renamed ] && echo executable
k cp absent "p:$PWD/pod"; echo "rc=$?"
k cp a b; echo "rc=$?"
