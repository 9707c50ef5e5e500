# yaml-language-server: $schema=kubefn.schema.json
name: starter

# clusters:
#   prod: {eks: prod, guard: {maxDeletes: 50}}

schedules:
  - name: hello
    every: 1m
    run:
      rhai: {file: hello.rhai}

  # - name: night
  #   cron: "0 20 * * 1-5"
  #   timeZone: Europe/Berlin
  #   run: {cluster: prod, kubectl: scale deploy --all --replicas=0 -n staging}
