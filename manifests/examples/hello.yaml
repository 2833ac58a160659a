# The smallest run.
#   kubectl apply -f hello.yaml
#   kubectl wait --for=condition=Finished --timeout=10m subagentrun/hello
#   kubectl get subagentrun hello -o jsonpath='{.status.summary}'
apiVersion: subagent.dev/v1alpha1
kind: SubAgentRun
metadata:
  name: hello
spec:
  prompt: Say which programming languages are installed here.
