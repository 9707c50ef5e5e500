# create deployment derives the container name from the image; expose and run build their usual objects.
k create deployment web --image=team/my_app:1.2 --port=8080 --replicas=0 --dry-run=client -o yaml | sed -E 's/(name: my-app)-[a-z0-9]{5}$/\1-RANDOM/'
k create deploy web --image=app:1 --port=8080 --replicas=0
k expose deploy web --port=80 --target-port=8080
k get svc web -o jsonpath='{.spec.selector} {.spec.ports}{"\n"}'
k run once --image=app:1 --restart=Never --env=A=1 --dry-run=client -o json -- sleep 1 | jq -c '.metadata.labels, .spec'
