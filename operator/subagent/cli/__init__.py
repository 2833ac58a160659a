"""The `subagent` command, which is also the kubectl plugin `kubectl subagent`.

Help and completion must be instant, while the Kubernetes packages take about a second to load. So a
module that declares commands imports little but click, and each command imports its work when it runs.
"""
