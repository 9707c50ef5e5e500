# Copies the Secrets in "certs" that are labelled mirror=true into each namespace labelled mirror=true.
name: mirror
clusters:
  prod: {eks: prod}
triggers:
  - name: secrets
    watch: {kind: Secret, namespace: certs, labels: mirror=true}
    run: {rhai: {file: mirror.rhai}}
  - name: namespaces
    watch: {kind: Namespace, labels: mirror=true}
    run: {rhai: {file: mirror.rhai}}
