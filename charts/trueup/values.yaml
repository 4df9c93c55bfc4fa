# Each controller is opted into, and gets only the rights that it needs.
controllers:
  dns: false
  accessentry: false
  addon: false
  nodegroup: false
  bucket: false
  dbinstance: false
  coredns: false
  preflight: false

# Cloud Control types to serve as kinds, such as AWS::SQS::Queue. Name each in full: the chart cannot expand globs.
# It does not install their CRDs either. Apply what `trueup crds --aws-type TYPE` prints.
awsTypes: []
# Those of them that every namespace may use, with all the power that their properties give.
tenantAwsTypes: []

# The EKS cluster that this is installed in, and its region.
clusterName: ""
region: ""
# Marks what this install owns. Default: kube-system's UID. Required with `namespaces`.
ownerId: ""

# Watch only these, with a Role in each. Default: the whole cluster.
namespaces: []
# Where, besides the release's namespace, EKS kinds and adoption are allowed.
# Whoever can write objects there can become cluster admin.
trustedNamespaces: []
# Where adoption is allowed, but not EKS kinds. Whoever can write objects there can take any bucket or
# database that has no owner, and read any database.
adoptionNamespaces: []
# Call AWS only as the role that a namespace's Account names.
accounts: false
deletionPolicy: delete
# How long a resource that holds data outlives its object, such as 24h. Default: no time at all.
recoveryWindow: ""
# How long `trueup history` shows a decision, such as 2160h. Default: 720h, which is 30 days.
historyRetention: ""

dns:
  domainFilters: []
  zoneIdFilters: []
  sources: [service, ingress]
  # Names for objects that have none, such as "{{.Name}}.{{.Namespace}}.example.com".
  fqdnTemplates: []
  policy: sync
  txtOwnerId: ""

# These need controllers.preflight.
preflight:
  # What happens to the eviction of a pod whose replacement would fail: "off", warn or deny.
  evictionGate: "off"
  # Read every watched Secret. Without it, a workload that needs a Secret is unknown.
  secrets: false
  # Where a workload may ask for a canary. The operator may then create real pods there.
  canaryNamespaces: []

# More flags of `trueup run`, and more variables.
extraArgs: []
extraEnv: []

serviceAccount:
  # For IRSA. For Pod Identity, leave it empty and associate the service account, which has the release's name.
  roleArn: ""
  annotations: {}

image:
  # No image is published. Build the Dockerfile and push it to your own registry.
  repository: trueup
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2
# Above 1, the replicas divide the namespaces and DNS zones into this many parts, and all of them work.
shards: 1
resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 512Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}

# The CRDs and the admission policies that protect objects. An uninstall leaves both in place.
# Of several releases in one cluster, only one installs them.
crds:
  install: true
  admissionPolicies: true

monitoring:
  # These two need the Prometheus operator's CRDs.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  labels: {}
  # Where your copy of the manual's alerts page is served.
  runbookUrl: docs/guides/alerts.md
