- name: CloneSet has one replica by default
  interpret:
    operation: InterpretReplica
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet,
      spec: {template: {spec: {containers: [{resources: {requests: {cpu: 250m}}}]}}}}
  expect: {replicas: 1, replicaRequirements: {resourceRequest: {cpu: 250m}}}
- name: CloneSet is scaled, and the rest survives
  interpret:
    operation: ReviseReplica
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, spec: {a: {}, b: [null]}}
    replicas: 0
  expect: {object: {spec: {replicas: 0, a: {}, b: [null]}}}
- name: CloneSet needs what its pods name
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {namespace: shop},
      spec: {template: {spec: {imagePullSecrets: [{name: pull}]}}}}
  expect: {dependencies: [{kind: Secret, name: pull, namespace: shop}]}
- name: CloneSet reflects its generations
  interpret:
    operation: InterpretStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {generation: 7,
      annotations: {resourcetemplate.karmada.io/generation: "4"}}, status: {replicas: 2, observedGeneration: 7,
      collisionCount: 1}}
  expect: {rawStatus: {replicas: 2, generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4,
    collisionCount: null}}
- name: CloneSet adds up its members
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: CloneSet, metadata: {generation: 4},
      status: {collisionCount: 1}}
    aggregatedStatus:
    - {clusterName: east, status: {replicas: 2, updateRevision: r2, generation: 7, observedGeneration: 7,
        resourceTemplateGeneration: 4}}
    - {clusterName: west, status: {replicas: 3, updateRevision: "", generation: 7, observedGeneration: 7,
        resourceTemplateGeneration: 4}}
  expect: {object: {status: {replicas: 5, readyReplicas: 0, updateRevision: r2, observedGeneration: 4,
    collisionCount: 1}}}
- name: CloneSet has no revision while it is in no cluster
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {generation: 2}}
  expect: {object: {status: {replicas: 0, observedGeneration: 2, updateRevision: null, labelSelector: null}}}
- name: CloneSet waits for a silent member
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {generation: 4},
      status: {observedGeneration: 3}}
    aggregatedStatus:
    - {clusterName: east, status: {replicas: 2, generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
    - {clusterName: west}
  expect: {object: {status: {replicas: 2, observedGeneration: 3}}}
- name: CloneSet is healthy once rolled out
  interpret:
    operation: InterpretHealth
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {generation: 4}, spec: {replicas: 2},
      status: {observedGeneration: 4, updatedReplicas: 2, availableReplicas: 2}}
  expect: {healthy: true}
- name: CloneSet is not healthy without a status
  interpret:
    operation: InterpretHealth
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, spec: {replicas: 0}}
  expect: {healthy: false}

- name: StatefulSet counts its replicas
  interpret:
    operation: InterpretReplica
    object: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, spec: {replicas: 6,
      template: {spec: {containers: [{resources: {requests: {cpu: 250m}}}]}}}}
  expect: {replicas: 6, replicaRequirements: {resourceRequest: {cpu: 250m}}}
- name: StatefulSet is scaled
  interpret:
    operation: ReviseReplica
    object: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, spec: {replicas: 9}}
    replicas: 2
  expect: {object: {spec: {replicas: 2}}}
- name: StatefulSet does not need the claims that it makes
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, metadata: {namespace: shop},
      spec: {volumeClaimTemplates: [{metadata: {name: data}}],
      template: {spec: {volumes: [{persistentVolumeClaim: {claimName: data}},
      {persistentVolumeClaim: {claimName: media}}]}}}}
  expect: {dependencies: [{kind: PersistentVolumeClaim, name: media, namespace: shop}]}
- name: StatefulSet ignores a template generation that is no number
  interpret:
    operation: InterpretStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet,
      metadata: {annotations: {resourcetemplate.karmada.io/generation: soon}}, status: {currentReplicas: 1}}
  expect: {rawStatus: {currentReplicas: 1, resourceTemplateGeneration: null}}
- name: StatefulSet is emptied when it is in no cluster
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, metadata: {generation: 4}, status: {replicas: 8,
      currentRevision: r1}}
  expect: {object: {status: {replicas: 0, currentRevision: "", observedGeneration: 4}}}
- name: StatefulSet is not healthy while pods are unavailable
  interpret:
    operation: InterpretHealth
    object: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, metadata: {generation: 4}, spec: {replicas: 2},
      status: {observedGeneration: 4, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 1}}
  expect: {healthy: false}

- name: DaemonSet needs what its pods name
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1beta1, kind: DaemonSet, metadata: {namespace: shop},
      spec: {template: {spec: {imagePullSecrets: [{name: pull}]}}}}
  expect: {dependencies: [{kind: Secret, name: pull, namespace: shop}]}
- name: DaemonSet reflects its counters
  interpret:
    operation: InterpretStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: DaemonSet, metadata: {generation: 7,
      annotations: {resourcetemplate.karmada.io/generation: "4"}}, status: {numberReady: 9, observedGeneration: 7}}
  expect: {rawStatus: {numberReady: 9, generation: 7, observedGeneration: 7, resourceTemplateGeneration: 4}}
- name: DaemonSet adds up its members
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: DaemonSet, metadata: {generation: 4}}
    aggregatedStatus:
    - {clusterName: east, status: {numberReady: 9, daemonSetHash: h, generation: 7, observedGeneration: 7,
        resourceTemplateGeneration: 4}}
    - {clusterName: west, status: {numberReady: 4, generation: 7, observedGeneration: 7,
        resourceTemplateGeneration: 4}}
  expect: {object: {status: {numberReady: 13, daemonSetHash: h, observedGeneration: 4}}}
- name: DaemonSet has text for a hash even in no cluster
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: DaemonSet, metadata: {generation: 4}}
  expect: {object: {status: {daemonSetHash: ""}}}
- name: DaemonSet is not healthy when no pod is available
  interpret:
    operation: InterpretHealth
    object: {apiVersion: apps.kruise.io/v1beta1, kind: DaemonSet, metadata: {generation: 4},
      status: {observedGeneration: 4, desiredNumberScheduled: 2, updatedNumberScheduled: 2}}
  expect: {healthy: false}

- name: UnitedDeployment finds the pod in its workload's template
  interpret:
    operation: InterpretReplica
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment, spec: {replicas: 5,
      template: {cloneSetTemplate: {spec: {template: {spec: {containers: [{resources: {requests: {cpu: 250m}}}]}}}}}}}
  expect: {replicas: 5, replicaRequirements: {resourceRequest: {cpu: 250m}}}
- name: UnitedDeployment is scaled
  interpret:
    operation: ReviseReplica
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment, spec: {replicas: 9}}
    replicas: 2
  expect: {object: {spec: {replicas: 2}}}
- name: UnitedDeployment needs what its subsets add
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment, metadata: {namespace: shop},
      spec: {template: {deploymentTemplate: {spec: {template: {spec: {imagePullSecrets: [{name: pull}]}}}}},
      topology: {subsets: [{name: a}, {name: b, patch: {spec: {volumes: [{configMap: {name: zone}}]}}}]}}}
  expect: {dependencies: [{kind: ConfigMap, name: zone, namespace: shop}, {kind: Secret, name: pull}]}
- name: UnitedDeployment reflects its revision
  interpret:
    operation: InterpretStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment, status: {currentRevision: r1,
      subsetReplicas: {a: 1}}}
  expect: {rawStatus: {currentRevision: r1, subsetReplicas: null}}
- name: UnitedDeployment shows a condition that fails anywhere
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment, metadata: {generation: 4}}
    aggregatedStatus:
    - {clusterName: east, status: {replicas: 1, conditions: [{type: SubsetUpdated, status: "False"}]}}
    - {clusterName: west, status: {replicas: 2, conditions: [{type: SubsetUpdated, status: "True"}]}}
  expect: {object: {status: {replicas: 3, conditions: [{type: SubsetUpdated, status: "False"}]}}}
- name: UnitedDeployment is healthy by its ready pods
  interpret:
    operation: InterpretHealth
    object: {apiVersion: apps.kruise.io/v1beta1, kind: UnitedDeployment, metadata: {generation: 4}, spec: {replicas: 2},
      status: {observedGeneration: 4, updatedReplicas: 2, readyReplicas: 2}}
  expect: {healthy: true}

- name: SidecarSet has no replicas
  interpret:
    operation: InterpretReplica
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: SidecarSet}
  expect: {replicas: 0}
- name: SidecarSet retains nothing
  interpret:
    operation: Retain
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: SidecarSet, spec: {namespace: shop}}
    observedObject: {spec: {namespace: other}}
  expect: {object: {spec: {namespace: shop}}}
- name: SidecarSet needs objects in the namespace that it is for
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: SidecarSet, spec: {namespace: shop,
      initContainers: [{envFrom: [{configMapRef: {name: proxy}}]}], imagePullSecrets: [{name: pull}]}}
  expect: {dependencies: [{kind: ConfigMap, name: proxy, namespace: shop}, {kind: Secret, name: pull}]}
- name: SidecarSet names nothing when it is for every namespace
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: SidecarSet, spec: {imagePullSecrets: [{name: pull}]}}
  expect: {dependencies: []}
- name: SidecarSet reflects absent counters as 0
  interpret:
    operation: InterpretStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: SidecarSet, status: {readyPods: 1}}
  expect: {rawStatus: {matchedPods: 0, updatedPods: 0, readyPods: 1}}
- name: SidecarSet adds up its members
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: SidecarSet}
    aggregatedStatus:
    - {clusterName: east, status: {matchedPods: 4, updatedReadyPods: 1}}
    - {clusterName: west, status: {matchedPods: 5}}
  expect: {object: {status: {matchedPods: 9, readyPods: 0, updatedReadyPods: 1}}}
- name: SidecarSet is not healthy before its spec is seen
  interpret:
    operation: InterpretHealth
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: SidecarSet, metadata: {generation: 4},
      status: {observedGeneration: 3, matchedPods: 2, updatedPods: 2}}
  expect: {healthy: false}

- name: BroadcastJob counts a percentage as one replica
  interpret:
    operation: InterpretReplica
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, spec: {parallelism: 50%,
      template: {spec: {containers: [{resources: {requests: {cpu: 250m}}}]}}}}
  expect: {replicas: 1, replicaRequirements: {resourceRequest: {cpu: 250m}}}
- name: BroadcastJob is scaled
  interpret:
    operation: ReviseReplica
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, spec: {parallelism: 9}}
    replicas: 2
  expect: {object: {spec: {parallelism: 2}}}
- name: BroadcastJob keeps the member's pod labels
  interpret:
    operation: Retain
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, spec: {template: {}}}
    observedObject: {spec: {template: {metadata: {labels: {run: x}}}}}
  expect: {object: {spec: {template: {metadata: {labels: {run: x}}}}}}
- name: BroadcastJob needs what its pods name
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, metadata: {namespace: shop},
      spec: {template: {spec: {imagePullSecrets: [{name: pull}]}}}}
  expect: {dependencies: [{kind: Secret, name: pull, namespace: shop}]}
- name: BroadcastJob reflects its phase
  interpret:
    operation: InterpretStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, metadata: {generation: 4},
      status: {phase: running, active: 3}}
  expect: {rawStatus: {phase: running, active: 3, generation: null}}
- name: BroadcastJob fails if any member has
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob}
    aggregatedStatus:
    - {clusterName: east, status: {phase: failed, failed: 1, conditions: [{type: Failed, status: "True"}]}}
    - {clusterName: west, status: {phase: completed, succeeded: 2, conditions: [{type: Complete, status: "True"}]}}
  expect: {object: {status: {phase: failed, failed: 1, succeeded: 2, conditions: [{type: Failed,
    message: "Job executed failed in member clusters: east"}]}}}
- name: BroadcastJob runs until every member is done
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob}
    aggregatedStatus:
    - {clusterName: east, status: {phase: completed, succeeded: 2, conditions: [{type: Complete, status: "True"}]}}
    - {clusterName: west, status: {phase: running}}
  expect: {object: {status: {phase: running, conditions: []}}}
- name: BroadcastJob completes with its last member
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: BroadcastJob}
    aggregatedStatus:
    - {clusterName: east, status: {phase: completed, succeeded: 2, conditions: [{type: Complete, status: "True"}]}}
    - {clusterName: west, status: {phase: completed, succeeded: 2, conditions: [{type: Complete, status: "True"}]}}
  expect: {object: {status: {phase: completed, succeeded: 4, conditions: [{type: Completed}]}}}
- name: BroadcastJob is healthy while it runs
  interpret:
    operation: InterpretHealth
    object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, status: {desired: 3, active: 1}}
  expect: {healthy: true}

- name: AdvancedCronJob needs what its Job's pods name
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1beta1, kind: AdvancedCronJob, metadata: {namespace: shop},
      spec: {template: {jobTemplate: {spec: {template: {spec: {imagePullSecrets: [{name: pull}]}}}}}}}
  expect: {dependencies: [{kind: Secret, name: pull, namespace: shop}]}
- name: AdvancedCronJob needs the secrets of an image pull
  interpret:
    operation: InterpretDependency
    object: {apiVersion: apps.kruise.io/v1beta1, kind: AdvancedCronJob, metadata: {namespace: shop},
      spec: {template: {imageListPullJobTemplate: {spec: {pullSecrets: [mirror]}}}}}
  expect: {dependencies: [{kind: Secret, name: mirror, namespace: shop}]}
- name: AdvancedCronJob takes the latest time
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: AdvancedCronJob}
    aggregatedStatus:
    - {clusterName: east, status: {type: Job, active: [{name: a}], lastScheduleTime: "2025-03-02T00:00:00Z"}}
    - {clusterName: west, status: {active: [{name: b}], lastScheduleTime: "2025-03-01T00:00:00Z"}}
  expect: {object: {status: {type: Job, active: [{name: a}, {name: b}], lastScheduleTime: "2025-03-02T00:00:00Z"}}}
- name: AdvancedCronJob keeps its record when it is in no cluster
  interpret:
    operation: AggregateStatus
    object: {apiVersion: apps.kruise.io/v1beta1, kind: AdvancedCronJob, status: {type: Job}}
  expect: {object: {status: {type: Job}}}
