# Deleting a job takes its pods along (the bare API call would orphan them), unless --cascade=orphan.
k create job gone --image=app:1 >/dev/null; k create job kept --image=app:1 >/dev/null
await() { for _ in $(seq 30); do [ "$(k get pods -o name | wc -l)" = "$1" ] && return; sleep 0.1; done; }
await 2
k delete job kept --cascade=orphan
k delete job gone
await 1
k get pods -o jsonpath='{.items[*].metadata.labels.job-name}{"\n"}'
