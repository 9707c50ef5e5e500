# history lists revisions with their causes; undo goes back one, skips the current one and refuses an unknown one.
dep web 0 | k create -f - >/dev/null; settle deploy/web
k rollout undo deploy/web; echo "rc=$?"
k patch deploy web -p '{"metadata":{"annotations":{"kubernetes.io/change-cause":"second"}},"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:2"}]}}}}' >/dev/null; settle deploy/web
k rollout history deploy/web
k rollout undo deploy/web --to-revision=2
k rollout undo deploy/web --to-revision=9; echo "rc=$?"
k rollout undo deploy/web
k get deploy web -o jsonpath='{..image} {.spec.template.metadata.labels}{"\n"}'
