{{- define "subagent.dashboard.env" }}
{{ include "subagent.keyVariable" (dict "root" . "name" "SUBAGENT_DASHBOARD_TOKEN") }}
{{ include "subagent.keyVariable" (dict "root" . "name" "SUBAGENT_LINK_KEY") }}
{{- with include "subagent.dashboardURL" . }}
- {name: SUBAGENT_DASHBOARD_URL, value: {{ . | quote }}}
{{- end }}
{{- end }}

{{- define "subagent.dashboard.rules" }}
- apiGroups: [subagent.dev]
  resources: [subagentruns]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
{{- end }}

{{- if .Values.dashboard.enabled }}
{{- $dashboard := dict "root" . "component" "dashboard" }}
{{- $everywhere := and .Values.clusterWide (not .Values.dashboard.namespace) }}
{{- $namespace := "" }}
{{- if not $everywhere }}{{ $namespace = include "subagent.servedNamespace" $dashboard }}{{ end }}
{{- $scope := ternary "--all-namespaces" (printf "--namespace=%s" $namespace) $everywhere }}
{{- include "subagent.workload" (merge (dict
      "args" (list "--log-json" $scope | toYaml)
      "env" (include "subagent.dashboard.env" .)
      "liveness" "/healthz"
      "readiness" "/healthz"
      "publicPaths" (list "/")) $dashboard) }}
{{- include "subagent.role" (merge (dict
      "clusterWide" $everywhere
      "namespaces" (list $namespace)
      "rules" (include "subagent.dashboard.rules" .)) $dashboard) }}
{{- end }}
