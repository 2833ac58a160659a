# The profile that runs use unless they name another. The chart creates it; with install.yaml, apply this.
#   kubectl create secret generic model --from-file=ANTHROPIC_API_KEY=FILE
apiVersion: subagent.dev/v1alpha1
kind: SubAgentProfile
metadata:
  name: default
spec:
  image: localhost/subagent-sandbox:0.2.0  # as `make push` printed it
  credentialsSecretRef: {name: model}
  git: {push: Branch}  # an agent can push only its run's branch
