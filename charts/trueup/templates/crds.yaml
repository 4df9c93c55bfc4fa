{{- /* Templates, unlike a crds/ folder, are upgraded. Their annotations keep them on an uninstall or a prune. */}}
{{- if .Values.crds.install }}
{{ .Files.Get "generated/crds.yaml" }}
{{- if .Values.crds.admissionPolicies }}
---
{{ .Files.Get "generated/admission-policies.yaml" }}
{{- end }}
{{- end }}
