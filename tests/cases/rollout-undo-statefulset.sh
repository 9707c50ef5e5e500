# undo of a stateful set restores the template from its controller revisions.
dep db 0 | sed 's/: Deployment/: StatefulSet/' | k create -f - >/dev/null; settle sts/db
k set image sts/db main=app:2; settle sts/db
k rollout history sts/db
k rollout undo sts/db
k get sts db -o jsonpath='{..image}{"\n"}'
