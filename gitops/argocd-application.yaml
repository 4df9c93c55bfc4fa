apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: trueup
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/trueup.git  # your copy of this repository
    targetRevision: main
    path: charts/trueup
    helm:
      valuesObject:
        image: {repository: registry.example.com/trueup}
        clusterName: production
        region: eu-west-1
        ownerId: production
        controllers: {coredns: true, dns: true}
        dns: {domainFilters: [example.com]}
  destination:
    server: https://kubernetes.default.svc
    namespace: trueup-system
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
