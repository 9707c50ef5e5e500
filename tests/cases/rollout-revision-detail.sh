# history --revision and undo --dry-run describe the whole pod template.
main='{name: x, image: "x:1", command: [sh, -c], args: ["a\nb"], ports: [{containerPort: 80, name: http}, {containerPort: 53, protocol: UDP}],
  resources: {limits: {cpu: 1}}, envFrom: [{configMapRef: {name: e}}, {secretRef: {name: s, optional: true}, prefix: P_}],
  env: [{name: A, value: a}, {name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: C, valueFrom: {configMapKeyRef: {name: c, key: k}}}, {name: F, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
  livenessProbe: {httpGet: {path: /up, port: 80}}, readinessProbe: {exec: {command: [ls, /]}}, startupProbe: {tcpSocket: {port: http}},
  volumeMounts: [{name: e, mountPath: /z}, {name: c, mountPath: /c, readOnly: true, subPath: f}]}'
dep a 0 "$main" 'volumes: [{name: e, emptyDir: {}}, {name: c, configMap: {name: c}}, {name: s, secret: {secretName: s}}, {name: p, persistentVolumeClaim: {claimName: p}}, {name: h, hostPath: {path: /h}}], nodeSelector: {a: b, c: d}, priorityClassName: high, tolerations: [{key: t, operator: Exists}, {key: u, value: v, effect: NoExecute, tolerationSeconds: 5}]' | k create -f - >/dev/null; settle deploy/a
say rollout history deploy/a --revision=1
say rollout history deploy/a --revision=7
say rollout status deploy/a
say rollout status deploy/a --revision=7
say rollout restart deploy/a; settle deploy/a
say rollout undo deploy/a --dry-run=client
say rollout undo deploy/a --dry-run=server
say rollout restart deploy/nope
say rollout restart deploy -l nope
say rollout status deploy/nope
say rollout status deploy -l nope
say rollout status
k create cm c >/dev/null
for verb in status restart pause; do say rollout $verb cm/c; done
try rollout history cm/c; try rollout undo cm/c
