# A profile for a team behind a model gateway. A run chooses it with `profile: team`.
#   kubectl create secret generic litellm --from-file=ANTHROPIC_AUTH_TOKEN=FILE
apiVersion: subagent.dev/v1alpha1
kind: SubAgentProfile
metadata:
  name: team
spec:
  image: localhost/subagent-sandbox:0.2.0  # as `make push` printed it
  baseURL: http://litellm.llm:4000
  credentialsSecretRef: {name: litellm}
  models: {sonnet: team-sonnet, opus: team-opus, haiku: team-haiku}
  prices:  # US dollars for a million tokens, since Claude Code does not know these ids
    sonnet: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75}
    haiku: {input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25}
  mcp:
    allowed: [docs, github]
  git:
    push: Branch
    credentials:
      - urlPrefix: https://git.example.com/team/
        secretRef: {name: git}
        host: Gitea  # for pull requests
  defaults: {model: sonnet, maxBudgetUSD: 5, ttlSecondsAfterFinished: 604800}
  limits: {models: [sonnet, haiku], maxBudgetUSD: 50, deadlineSeconds: 86400}
  warmPool: {size: 2}
  maxConcurrentRuns: 20
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: 4, memory: 8Gi}
  network:
    egress:  # a package mirror on a private address
      - to:
          - ipBlock: {cidr: 10.20.0.5/32}
        ports:
          - port: 443
