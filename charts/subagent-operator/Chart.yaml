apiVersion: v2
name: subagent-operator
description: Delegate long tasks to Claude Code in Kubernetes sandboxes
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [agents, claude-code, mcp, operator, sandbox]
annotations:
  artifacthub.io/license: Apache-2.0
