# The common rules for pods. To see first what they would do to a cluster: kubefn audit --eks prod
name: pod-security
admission:
  ignoreNamespaces: [kube-system]
  rules:
    - name: safe-defaults
      match: {kinds: [Pod]}
      mutate: {file: defaults.rhai}
    - name: no-privileges
      match: {kinds: [Pod], operations: [CREATE]}
      validate: {file: privileges.rhai}
    - name: no-host
      match: {kinds: [Pod], operations: [CREATE]}
      validate: {file: host.rhai}
    - name: pinned-images
      match: {kinds: [Pod]}
      warnOnly: true
      validate: |
        for it in object.containers() {
          if !regex::is_match(`:[^/]+$`, it.image) || it.image.ends_with(":latest") { deny(`${it.name} has no pinned image`); }
        }
