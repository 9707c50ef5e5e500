- name: only a labelled Secret in certs is a source
  watched: {apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: certs, labels: {mirror: "true"}}}
  expect: {triggers: [secrets]}
- name: a copy sets nothing off
  watched: {apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: shop, labels: {mirror: "true"}}}
  expect: {triggers: []}
