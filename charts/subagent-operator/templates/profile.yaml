{{- if .Values.profile.create }}
{{- /* Helm 3 lets the API server drop a misspelt field, and with `baseUrl` the key would go to the default URL. */}}
{{- $crd := .Files.Get "crds/subagentprofiles.subagent.dev.yaml" | fromYaml }}
{{- $known := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec.properties }}
{{- range keys .Values.profile.spec }}
{{- if not (hasKey $known .) }}
{{- fail (printf "profile.spec.%s: no such field; there are %s" . (keys $known | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- $image := printf "%s:%s" .Values.sandboxImage.repository (.Values.sandboxImage.tag | default .Values.image.tag | default .Chart.AppVersion) }}
{{- $spec := mergeOverwrite (dict "image" $image) .Values.profile.spec }}
{{- range .Values.namespaces }}
---
apiVersion: subagent.dev/v1alpha1
kind: SubAgentProfile
metadata:
  name: default
  namespace: {{ . | quote }}
  labels: {{- include "subagent.labels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
