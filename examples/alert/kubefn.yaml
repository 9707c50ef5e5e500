# Restarts a Deployment on an alert, at most once an hour.
# Point Alertmanager's SNS receiver at a topic, and subscribe the stack's EventQueueArn to it.
name: alert
clusters:
  prod: {eks: prod}
triggers:
  - name: restart
    match:
      source: [alertmanager]
      status: [firing]
      labels: {alertname: [NeedsRestart], namespace: [{exists: true}], deployment: [{exists: true}]}
    run: {rhai: {file: restart.rhai}, guard: {maxChanges: 1}}
