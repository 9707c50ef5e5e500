# Scales the namespaces labelled sleep=nightly to zero in the evening, and back in the morning.
name: sleep
clusters:
  prod: {eks: prod}
schedules:
  - {name: sleep, cron: "0 20 * * 1-5", timeZone: Europe/Berlin, retries: 2, run: {rhai: {file: sleep.rhai}}}
  - {name: wake, cron: "0 7 * * 1-5", timeZone: Europe/Berlin, retries: 2, run: {rhai: {file: sleep.rhai}}}
