{{- /* The rules come from generated/rights.yaml, which is derived from what each controller declares. */}}
{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $byFeature := get $rights (ternary "namespaced" "cluster" (not (empty .Values.namespaces))) }}
{{- $features := without (splitList "," (include "trueup.controllers" .)) "dns" }}
{{- $template := get $byFeature "generated" | toRawJson }}
{{- range include "trueup.generated" . | fromYamlArray }}
{{- $_ := set $byFeature .controller ($template | replace "<service>" .service | replace "<plural>" .plural | fromJson) }}
{{- $features = append $features .controller }}
{{- end }}
{{- if .Values.controllers.dns }}
{{- range .Values.dns.sources }}{{ $features = append $features (printf "dns/%s" .) }}{{ end }}
{{- end }}
{{- if .Values.accounts }}{{ $features = append $features "accounts" }}{{ end }}
{{- if gt (int .Values.shards) 1 }}{{ $features = append $features "shards" }}{{ end }}
{{- $preflight := .Values.preflight | default dict }}
{{- if .Values.controllers.preflight }}
{{- if $preflight.secrets }}{{ $features = append $features "preflight/secrets" }}{{ end }}
{{- if $preflight.canaryNamespaces }}{{ $features = append $features "preflight/canaries" }}{{ end }}
{{- if has "kube-system" .Values.namespaces }}{{ $features = append $features "preflight/kube-system" }}{{ end }}
{{- end }}
{{- $special := dict "<home>" (list .Release.Namespace) "<watched>" .Values.namespaces "<canary>" $preflight.canaryNamespaces }}
{{- $rules := dict }}
{{- /* The namespaces where some feature creates real pods. */}}
{{- $canaries := list }}
{{- range $feature := $features }}
{{- range $place, $wanted := get $byFeature . }}
{{- range $namespace := ternary (get $special $place) (list $place) (hasKey $special $place) }}
{{- $_ := set $rules . (concat (get $rules . | default list) $wanted | uniq) }}
{{- if not (has $feature (list "preflight" "preflight/kube-system")) }}
{{- range $wanted }}{{ if and (has "pods" .resources) (has "create" .verbs) }}{{ $canaries = append $canaries $namespace }}{{ end }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trueup.labels" . | nindent 4 }}
  {{- $annotations := deepCopy .Values.serviceAccount.annotations }}
  {{- with .Values.serviceAccount.roleArn }}{{ $_ := set $annotations "eks.amazonaws.com/role-arn" . }}{{ end }}
  annotations: {{ toJson $annotations }}
{{- range $place, $granted := $rules }}
{{- include "trueup.role" (dict "root" $ "account" $.Release.Name "place" $place "rules" $granted) }}
{{- end }}
{{- if .Values.controllers.preflight }}
{{- $policies := .Files.Get "generated/preflight-policies.yaml" | fromYaml }}
{{- range ternary $policies.dryRunOnly $policies.dryRunOnlyButCanaries (empty $canaries) }}
{{- include "trueup.policy" (dict "root" $ "manifest" . "canaries" $canaries) }}
{{- end }}
{{- end }}
{{- if or .Values.controllers.coredns .Values.controllers.addon }}
{{- $canary := printf "%s-coredns-canary" .Release.Name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $canary }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trueup.labels" . | nindent 4 }}
{{- include "trueup.role" (dict "root" $ "account" $canary "place" "<cluster>" "rules" $rights.canary) }}
{{- end }}

{{- define "trueup.role" }}
{{- $kind := ternary "ClusterRole" "Role" (eq .place "<cluster>") }}
{{- $name := printf "%s.%s" .account .root.Release.Namespace }}
{{- $metadata := dict "name" $name "labels" (include "trueup.labels" .root | fromYaml) }}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" .place }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}
