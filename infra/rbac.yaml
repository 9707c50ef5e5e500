# For a cluster that is not EKS: an account for kubefn, and a token that does not expire.
# Put a kubeconfig with that token in Secrets Manager, and name it as {"secret": ...}.
# On EKS, keep only the binding: the stack's access entries are in the group "kubefn".
apiVersion: v1
kind: ServiceAccount
metadata: {name: kubefn, namespace: kube-system}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: kubefn-token
  namespace: kube-system
  annotations: {kubernetes.io/service-account.name: kubefn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubefn}
# Name a narrower role here if your commands allow it.
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: kubefn, namespace: kube-system}
  - {kind: Group, name: kubefn, apiGroup: rbac.authorization.k8s.io}
