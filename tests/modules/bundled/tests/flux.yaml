- name: HelmRelease keeps the member's suspension
  interpret:
    operation: Retain
    object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {interval: 1h}}
    observedObject: {spec: {interval: 2h, suspend: true}}
  expect: {object: {spec: {interval: 1h, suspend: true}}}
- name: HelmRelease needs its values and its way to the cluster
  interpret:
    operation: InterpretDependency
    object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {namespace: shop},
      spec: {serviceAccountName: helm, valuesFrom: [{kind: Secret, name: values, valuesKey: prod}],
      kubeConfig: {configMapRef: {name: remote}}, chartRef: {kind: OCIRepository, name: chart}}}
  expect: {dependencies: [{kind: ConfigMap, name: remote, namespace: shop}, {kind: Secret, name: values},
    {kind: ServiceAccount, name: helm}]}
- name: HelmRelease reflects its history
  interpret:
    operation: InterpretStatus
    object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {generation: 7,
      annotations: {resourcetemplate.karmada.io/generation: "4"}}, status: {observedGeneration: 7,
      history: [{version: 3}]}}
  expect: {rawStatus: {history: [{version: 3}], generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
- name: HelmRelease counts failures afresh
  interpret:
    operation: AggregateStatus
    object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {generation: 4}, status: {failures: 5,
      installFailures: 1}}
    aggregatedStatus:
    - {clusterName: east, status: {failures: 1, generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
    - {clusterName: west, status: {failures: 2, generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
  expect: {object: {status: {failures: 3, installFailures: null, observedGeneration: 4}}}
- name: HelmRelease has no release number in no cluster
  interpret:
    operation: AggregateStatus
    object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {generation: 4},
      status: {lastReleaseRevision: 3}}
  expect: {object: {status: {lastReleaseRevision: null, failures: 0, helmChart: ""}}}
- name: HelmRelease is healthy after an upgrade
  interpret:
    operation: InterpretHealth
    object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, status: {conditions: [{type: Ready,
      status: "True", reason: UpgradeSucceeded}]}}
  expect: {healthy: true}
- name: HelmRelease v2beta1 is healthy only once reconciled
  interpret:
    operation: InterpretHealth
    object: {apiVersion: helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, status: {conditions: [{type: Ready,
      status: "True", reason: UpgradeSucceeded}]}}
  expect: {healthy: false}

- name: Kustomization keeps the member's suspension
  interpret:
    operation: Retain
    object: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {interval: 1h}}
    observedObject: {spec: {interval: 2h, suspend: false}}
  expect: {object: {spec: {interval: 1h, suspend: false}}}
- name: Kustomization needs its variables and keys
  interpret:
    operation: InterpretDependency
    object: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: shop},
      spec: {serviceAccountName: default, decryption: {secretRef: {name: age}},
      postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}}}
  expect: {dependencies: [{kind: ConfigMap, name: vars, namespace: shop}, {kind: Secret, name: age}]}
- name: Kustomization leaves out its inventory
  interpret:
    operation: InterpretStatus
    object: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, status: {lastAppliedRevision: r1,
      inventory: {entries: []}}}
  expect: {rawStatus: {lastAppliedRevision: r1, inventory: null}}
- name: Kustomization names each cluster in a condition
  interpret:
    operation: AggregateStatus
    object: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {generation: 4}}
    aggregatedStatus:
    - {clusterName: east, status: {lastAppliedRevision: r1, conditions: [{type: Ready, status: "True", reason: Done,
        message: one}]}}
    - {clusterName: west, status: {conditions: [{type: Ready, status: "True", reason: Done, message: two}]}}
  expect: {object: {status: {lastAppliedRevision: r1, conditions: [{type: Ready, message: "east=one, west=two"}]}}}
- name: Kustomization is not healthy by an earlier spec
  interpret:
    operation: InterpretHealth
    object: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {generation: 4},
      status: {conditions: [{type: Ready, status: "True", reason: ReconciliationSucceeded, observedGeneration: 3}]}}
  expect: {healthy: false}

- name: GitRepository keeps the member's suspension
  interpret:
    operation: Retain
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, spec: {interval: 1h}}
    observedObject: {spec: {interval: 2h, suspend: true}}
  expect: {object: {spec: {interval: 1h, suspend: true}}}
- name: GitRepository needs each secret once
  interpret:
    operation: InterpretDependency
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: shop},
      spec: {secretRef: {name: git}, verify: {secretRef: {name: git}}, proxySecretRef: {name: proxy}}}
  expect: {dependencies: [{kind: Secret, name: git, namespace: shop}, {kind: Secret, name: proxy}]}
- name: GitRepository reflects nothing without a status
  interpret:
    operation: InterpretStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {generation: 7,
      annotations: {resourcetemplate.karmada.io/generation: "4"}}}
  expect: {rawStatus: {}}
- name: GitRepository drops an artifact that no member has
  interpret:
    operation: AggregateStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {generation: 4},
      status: {artifact: {revision: r1}}}
    aggregatedStatus:
    - {clusterName: east, status: {generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
  expect: {object: {status: {artifact: null, observedGeneration: 4}}}
- name: GitRepository is healthy when fetched
  interpret:
    operation: InterpretHealth
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {generation: 4},
      status: {conditions: [{type: Ready, status: "True", reason: Succeeded, observedGeneration: 4}]}}
  expect: {healthy: true}

- name: Bucket keeps the member's suspension
  interpret:
    operation: Retain
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, spec: {interval: 1h}}
    observedObject: {spec: {interval: 2h, suspend: true}}
  expect: {object: {spec: {interval: 1h, suspend: true}}}
- name: Bucket needs the secrets of its token service
  interpret:
    operation: InterpretDependency
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, metadata: {namespace: shop},
      spec: {certSecretRef: {name: ca}, sts: {secretRef: {name: ldap}}}}
  expect: {dependencies: [{kind: Secret, name: ca, namespace: shop}, {kind: Secret, name: ldap}]}
- name: Bucket reflects its artifact
  interpret:
    operation: InterpretStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, status: {artifact: {size: 12},
      observedIgnore: docs}}
  expect: {rawStatus: {artifact: {size: 12}, observedIgnore: docs}}
- name: Bucket waits for the template to reach each member
  interpret:
    operation: AggregateStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, metadata: {generation: 5}}
    aggregatedStatus:
    - {clusterName: east, status: {url: here, generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
  expect: {object: {status: {url: here, observedGeneration: 0}}}
- name: Bucket is not healthy without a status
  interpret:
    operation: InterpretHealth
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket}
  expect: {healthy: false}

- name: OCIRepository keeps the member's suspension
  interpret:
    operation: Retain
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, spec: {interval: 1h}}
    observedObject: {spec: {interval: 2h, suspend: true}}
  expect: {object: {spec: {interval: 1h, suspend: true}}}
- name: OCIRepository needs its account and signing key
  interpret:
    operation: InterpretDependency
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {namespace: shop},
      spec: {serviceAccountName: puller, verify: {secretRef: {name: cosign}}}}
  expect: {dependencies: [{kind: Secret, name: cosign, namespace: shop}, {kind: ServiceAccount, name: puller}]}
- name: OCIRepository reflects its layer selector
  interpret:
    operation: InterpretStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository,
      status: {observedLayerSelector: {operation: copy}}}
  expect: {rawStatus: {observedLayerSelector: {operation: copy}}}
- name: OCIRepository takes the last member's artifact whole
  interpret:
    operation: AggregateStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {generation: 4}}
    aggregatedStatus:
    - {clusterName: east, status: {artifact: {revision: r1, size: 1}}}
    - {clusterName: west, status: {artifact: {revision: r2}}}
    - {clusterName: north}
  expect: {object: {status: {artifact: {revision: r2, size: null}}}}
- name: OCIRepository is not healthy when the pull fails
  interpret:
    operation: InterpretHealth
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, status: {conditions: [{type: Ready,
      status: "False", reason: OCIArtifactPullFailed}]}}
  expect: {healthy: false}

- name: HelmRepository stays suspended when the member says nothing
  interpret:
    operation: Retain
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, spec: {suspend: true}}
    observedObject: {}
  expect: {object: {spec: {suspend: true}}}
- name: HelmRepository needs its certificate
  interpret:
    operation: InterpretDependency
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {namespace: shop},
      spec: {secretRef: {name: ""}, certSecretRef: {name: ca}}}
  expect: {dependencies: [{kind: Secret, name: ca, namespace: shop}]}
- name: HelmRepository reflects its address
  interpret:
    operation: InterpretStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {generation: 7,
      annotations: {resourcetemplate.karmada.io/generation: "4"}}, status: {url: here, observedGeneration: 7}}
  expect: {rawStatus: {url: here, generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
- name: HelmRepository is emptied when it is in no cluster
  interpret:
    operation: AggregateStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {generation: 4},
      status: {url: here, conditions: [{type: Ready}]}}
  expect: {object: {status: {url: "", conditions: [], observedGeneration: 4}}}
- name: HelmRepository of type oci needs no status
  interpret:
    operation: InterpretHealth
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, spec: {type: oci}}
  expect: {healthy: true}

- name: HelmChart keeps the member's suspension
  interpret:
    operation: Retain
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, spec: {interval: 1h}}
    observedObject: {spec: {interval: 2h, suspend: true}}
  expect: {object: {spec: {interval: 1h, suspend: true}}}
- name: HelmChart needs its signing key
  interpret:
    operation: InterpretDependency
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {namespace: shop},
      spec: {verify: {secretRef: {name: cosign}}}}
  expect: {dependencies: [{kind: Secret, name: cosign, namespace: shop}]}
- name: HelmChart reflects its name
  interpret:
    operation: InterpretStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, status: {observedChartName: cart}}
  expect: {rawStatus: {observedChartName: cart}}
- name: HelmChart is observed by its Ready condition
  interpret:
    operation: AggregateStatus
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {generation: 4}}
    aggregatedStatus:
    - {clusterName: east, status: {generation: 7, resourceTemplateGeneration: 4, conditions: [{type: Ready,
        status: "True", reason: ChartPullSucceeded, observedGeneration: 7}]}}
  expect: {object: {status: {observedGeneration: 4}}}
- name: HelmChart is healthy when packaged
  interpret:
    operation: InterpretHealth
    object: {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, status: {conditions: [{type: Ready,
      status: "True", reason: ChartPackageSucceeded}]}}
  expect: {healthy: true}
