# Everything after "--" becomes the command, even words that look like kubectl flags.
k create job j --image=team/app:1 --dry-run=client -o yaml -- sh -c 'echo hi' -n other
k create cronjob c --image=app:1 --schedule='*/5 * * * *' --restart=Never --dry-run=client -o yaml -- date -o json
