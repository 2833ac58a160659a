{{- if .Values.createNamespaces }}
{{- range .Values.namespaces }}
{{- $existing := lookup "v1" "Namespace" "" . }}
{{- /* A namespace that someone else made is left alone. */}}
{{- if or (not $existing) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing) $.Release.Name) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ . | quote }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # Deleting it would delete the runs in it.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
{{- end }}
{{- end }}
