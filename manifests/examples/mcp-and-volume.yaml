# A run with MCP servers, its own variables, and files that outlast the pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: reports
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: subagent.dev/v1alpha1
kind: SubAgentRun
metadata:
  name: weekly-report
spec:
  prompt: Summarise last week's merged pull requests in report.md, in the language that REPORT_LANGUAGE names.
  mcpServers: [github, docs]  # the profile says where they are
  env:
    - {name: REPORT_LANGUAGE, value: French}
  workspace:
    persistentVolumeClaim: {claimName: reports, subPath: weekly}
