apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trueup.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new pod is ready only once its own credentials work, so a broken rollout never replaces a working leader.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "trueup.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "trueup.labels" . | nindent 8 }}
      # IRSA is wired in when a pod is created, so a new role must make new pods.
      annotations: {{- merge (dict "trueup.dev/role" .Values.serviceAccount.roleArn) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      # The node's resolver, so that the operator outlives cluster DNS.
      dnsPolicy: Default
      # A Service named like the release would otherwise inject TRUEUP_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trueup.selector" . | nindent 14 }}
      containers:
        - name: trueup
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --controllers={{ include "trueup.controllers" . }}
            - --operator-namespace={{ .Release.Namespace }}
            - --http-address=:8080
            - --deletion-policy={{ .Values.deletionPolicy }}
            - --canary-service-account={{ .Release.Name }}-coredns-canary
            {{- $single := dict "cluster-name" .Values.clusterName "owner-id" .Values.ownerId "history-retention" .Values.historyRetention }}
            {{- $holdsData := false }}
            {{- $stateful := .Files.Get "generated/stateful-types.yaml" | fromYamlArray }}
            {{- range $name, $runs := .Values.controllers }}{{ $holdsData = or $holdsData (and $runs (has $name $stateful)) }}{{ end }}
            {{- range .Values.awsTypes }}{{ $holdsData = or $holdsData (has (lower .) $stateful) }}{{ end }}
            {{- if $holdsData }}
            {{- $_ := set $single "recovery-window" .Values.recoveryWindow }}
            {{- end }}
            {{- $repeated := dict "namespace" .Values.namespaces "trusted-namespace" .Values.trustedNamespaces "adoption-namespace" .Values.adoptionNamespaces "aws-type" .Values.awsTypes "tenant-aws-type" .Values.tenantAwsTypes }}
            {{- if .Values.controllers.dns }}
            {{- with .Values.dns }}
            {{- $single = merge $single (dict "policy" .policy "txt-owner-id" .txtOwnerId) }}
            {{- $repeated = merge $repeated (dict "domain-filter" .domainFilters "zone-id-filter" .zoneIdFilters "source" .sources "fqdn-template" .fqdnTemplates) }}
            {{- end }}
            {{- end }}
            {{- $preflight := .Values.preflight | default dict }}
            {{- if .Values.controllers.preflight }}
            {{- $_ := set $single "eviction-gate" $preflight.evictionGate }}
            {{- $_ := set $repeated "preflight-canary-namespace" $preflight.canaryNamespaces }}
            {{- end }}
            {{- range $flag, $value := $single }}{{ if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}{{ end }}
            {{- range $flag, $values := $repeated }}{{ range $values }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}{{ end }}
            {{- if gt (int .Values.shards) 1 }}
            - --shards={{ .Values.shards }}
            {{- end }}
            {{- if .Values.accounts }}
            - --accounts
            {{- end }}
            {{- if $preflight.secrets }}
            - --preflight-secrets
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            # Never fall back to the node's role.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            {{- with .Values.region }}
            - {name: AWS_REGION, value: {{ quote . }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 16Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trueup.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # An operator that is unready for want of credentials must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "trueup.selector" . | nindent 6 }}
