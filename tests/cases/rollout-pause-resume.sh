# Pausing or resuming twice is an error, and a paused deployment cannot be restarted.
dep web 0 | k create -f - >/dev/null
k rollout pause deploy/web
k rollout pause deploy/web; echo "rc=$?"
k rollout restart deploy/web; echo "rc=$?"
k rollout resume deploy/web
k rollout resume deploy/web; echo "rc=$?"
k get deploy web -o jsonpath='[{.spec.paused}]{"\n"}'
