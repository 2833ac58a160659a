{{- if .Values.profile.create }}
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
