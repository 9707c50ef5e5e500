# -o wide adds the low-priority columns of the server's table, with <none> for empty cells.
pod p1 'kind: bare' | k create -f - >/dev/null
dep web 0 '{name: a, image: "app:1"}, {name: b, image: "proxy:2"}' | k create -f - >/dev/null
k get pod p1 -o wide | awk 'NR>1 {$5="-"} {$1=$1; print}'
k get deploy -o wide | awk 'NR>1 {$5="-"} {$1=$1; print}'
k get deploy | awk '{print NF}'
