# A job made from a cron job gets the template's labels and annotations, the manual mark and an owner.
k create -f - <<'EOF'
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, labels: {outer: x}}
spec:
  schedule: "0 0 1 1 *"
  suspend: true
  jobTemplate:
    metadata: {labels: {inner: z}, annotations: {note: hi}}
    spec: {backoffLimit: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: "app:1"}]}}}
EOF
k create job --from=cronjob/report now
k get job now -o json | jq -c '.metadata.labels, .metadata.annotations, (.metadata.ownerReferences[] | del(.uid)), .spec.backoffLimit'
k create job later --from cj/report -o name
k create job x --from=cronjob/gone 2>&1 | grep -o NotFound
