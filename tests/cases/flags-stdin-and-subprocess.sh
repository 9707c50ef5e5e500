# kubectl leaves a loop's stdin alone, and runs from xargs, env, timeout and a child shell.
{ cm a; cm b; cm c; } | k create -f - >/dev/null
printf 'a\nb\nc\n' | while read -r n; do k get cm "$n" -o name; done
printf 'a\nb\nc\n' | xargs -P3 -I{} kubectl -n "$NS" label cm {} seen=yes | sort
env X=1 timeout 10 kubectl -n "$NS" get cm a -o name
bash -c 'kubectl -n "$NS" get cm b -o name'
[ -x "$(command -v kubectl)" ] && [ -x "$(command -v jq)" ] && echo 'both are files on PATH'
