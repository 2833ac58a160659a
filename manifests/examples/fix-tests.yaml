# Work on a private repository, within limits. The token stays out of the agent's container.
#   kubectl create secret generic git --from-file=token=FILE
apiVersion: subagent.dev/v1alpha1
kind: SubAgentRun
metadata:
  name: fix-tests
spec:
  description: CI is red on main
  prompt: |
    Run the tests and fix what fails. Commit, and push the branch.
    Answer with the cause of each failure.
  requester: {user: dev@example.com}
  model: opus
  workspace:
    git:
      url: https://git.example.com/team/app.git
      ref: main
      branch: fix-tests
      secretRef: {name: git}
  timeoutSeconds: 1800  # the phase becomes TimedOut, and the agent works on
  deadlineSeconds: 7200  # the agent is stopped
  maxTurns: 200
  maxBudgetUSD: 5
  ttlSecondsAfterFinished: 86400
