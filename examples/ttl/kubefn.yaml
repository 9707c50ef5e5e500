# Deletes objects that are older than their annotation kubefn.dev/ttl, such as "8h" or "3d".
name: ttl
clusters:
  prod: {eks: prod}
schedules:
  - name: expire
    every: 10m
    run:
      rhai: {file: expire.rhai}
      input: {kinds: [deployments, jobs, configmaps]}
      guard: {maxDeletes: 100}
