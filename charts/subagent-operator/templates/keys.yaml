{{- if and (or .Values.gateway.enabled .Values.dashboard.enabled) (not .Values.keys.existingSecret) }}
{{- $current := (lookup "v1" "Secret" .Release.Namespace (include "subagent.keysSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {{- include "subagent.metadata" (dict "root" . "component" "keys") | nindent 2 }}
type: Opaque
data:
  {{- range list "MCP_API_KEY" "SUBAGENT_DASHBOARD_TOKEN" "SUBAGENT_LINK_KEY" }}
  {{ . }}: {{ get $current . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
