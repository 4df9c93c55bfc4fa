{{- /* The rules come from generated/rights.yaml, which is derived from what each controller declares. */}}
{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $byFeature := get $rights (ternary "namespaced" "cluster" (not (empty .Values.namespaces))) }}
{{- $features := without (splitList "," (include "trueup.controllers" .)) "dns" }}
{{- if .Values.controllers.dns }}
{{- range .Values.dns.sources }}{{ $features = append $features (printf "dns/%s" .) }}{{ end }}
{{- end }}
{{- if .Values.accounts }}{{ $features = append $features "accounts" }}{{ end }}
{{- $special := dict "<home>" (list .Release.Namespace) "<watched>" .Values.namespaces }}
{{- $rules := dict }}
{{- range $features }}
{{- range $place, $wanted := get $byFeature . }}
{{- range ternary (get $special $place) (list $place) (hasKey $special $place) }}
{{- $_ := set $rules . (concat (get $rules . | default list) $wanted | uniq) }}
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
