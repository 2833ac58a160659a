# Generated from charts/subagent-operator by `make generate`.
# The CRDs and the operator. docs/install.md says how to set the image, and how to add the gateway.
# `kubectl delete -f` on this file deletes every run: see "Uninstall" in docs/operations.md.
apiVersion: v1
kind: Namespace
metadata:
  name: subagent-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subagentledgers.subagent.dev
spec:
  group: subagent.dev
  scope: Namespaced
  names:
    kind: SubAgentLedger
    plural: subagentledgers
    singular: subagentledger
    shortNames:
    - sal
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: What the runs of a profile with a budget have cost. There is one for each past day, and an
          open one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              profile:
                description: The profile, which may since have been deleted.
                maxLength: 255
                type: string
              day:
                description: The day to which spend is added now, or which the ledger has closed.
                format: date
                type: string
              entries:
                description: One for each day, user and model.
                items:
                  properties:
                    turns:
                      description: Model requests.
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    inputTokens:
                      description: Input tokens that were not cached.
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    outputTokens:
                      description: Output tokens.
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    cacheReadTokens:
                      description: Input tokens read from the cache.
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    cacheWriteTokens:
                      description: Input tokens written to the cache.
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    costUSD:
                      description: US dollars, at the profile's prices.
                      maximum: 1000000000000000.0
                      minimum: 0
                      type: number
                    day:
                      description: When it was counted, in UTC.
                      format: date
                      type: string
                    user:
                      description: The runs' `requester.user`.
                      maxLength: 320
                      type: string
                    model:
                      description: As the profile's `prices` name it. `(unreported)` is the rest of the grant of
                        a pod that vanished.
                      maxLength: 256
                      type: string
                  required:
                  - day
                  - model
                  type: object
                maxItems: 100000
                type: array
              tabs:
                description: One for each pod whose run may still spend.
                items:
                  properties:
                    runUID:
                      description: The run.
                      maxLength: 255
                      type: string
                    podUID:
                      description: The pod that it is in.
                      maxLength: 255
                      type: string
                    podName:
                      description: Its name.
                      maxLength: 255
                      type: string
                    user:
                      description: The run's `requester.user`.
                      maxLength: 320
                      type: string
                    counted:
                      additionalProperties:
                        properties:
                          turns:
                            description: Model requests.
                            maximum: 9007199254740992
                            minimum: 0
                            type: integer
                          inputTokens:
                            description: Input tokens that were not cached.
                            maximum: 9007199254740992
                            minimum: 0
                            type: integer
                          outputTokens:
                            description: Output tokens.
                            maximum: 9007199254740992
                            minimum: 0
                            type: integer
                          cacheReadTokens:
                            description: Input tokens read from the cache.
                            maximum: 9007199254740992
                            minimum: 0
                            type: integer
                          cacheWriteTokens:
                            description: Input tokens written to the cache.
                            maximum: 9007199254740992
                            minimum: 0
                            type: integer
                          costUSD:
                            description: US dollars, at the profile's prices.
                            maximum: 1000000000000000.0
                            minimum: 0
                            type: number
                        type: object
                      description: What the entries already have of it, by model.
                      maxProperties: 64
                      type: object
                    grant:
                      description: The number of its latest grant.
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    grantedUSD:
                      description: Up to which cost that grant lets it start requests.
                      maximum: 1000000000000000.0
                      minimum: 0
                      type: number
                    heldUSD:
                      description: The same, or more while its proxy may still act on an earlier grant.
                      maximum: 1000000000000000.0
                      minimum: 0
                      type: number
                    refusal:
                      maxLength: 1024
                      type: string
                      description: Why it gets no more.
                  required:
                  - runUID
                  - podUID
                  - podName
                  type: object
                maxItems: 100000
                type: array
            required:
            - profile
            - day
            type: object
            description: Only the operator writes it. It has no owner, so it outlives runs and profiles.
        required:
        - spec
        type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subagentprofiles.subagent.dev
spec:
  group: subagent.dev
  scope: Namespaced
  names:
    kind: SubAgentProfile
    plural: subagentprofiles
    singular: subagentprofile
    shortNames:
    - sap
    categories:
    - subagent
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Warm
      type: integer
      jsonPath: .status.ready
    - name: Running
      type: integer
      jsonPath: .status.running
    - name: Queued
      type: integer
      jsonPath: .status.queued
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Spent
      type: number
      jsonPath: .status.budget.spentUSD
      priority: 1
    - name: Cap
      type: number
      jsonPath: .spec.budget.maxCostUSD
      priority: 1
    - name: Image
      type: string
      jsonPath: .spec.image
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'How runs in one namespace execute: image, model endpoint, credentials, limits and placement.'
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              agent:
                description: The agent program. It decides which API the model endpoint must speak.
                enum:
                - claude
                - codex
                - opencode
                type: string
              image:
                description: Any image with the agent, tmux, git, bash and python3.
                maxLength: 512
                minLength: 1
                pattern: ^\S+$
                type: string
              imagePullPolicy:
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
                description: As in a Pod.
              baseURL:
                description: The model endpoint, as in `ANTHROPIC_BASE_URL` or `OPENAI_BASE_URL`.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an http:// or https:// URL
                  rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname() != ''
                - message: 'must hold no user or password: reference a Secret instead'
                  rule: '!self.matches(''^[a-z]+://[^/]*@'')'
              credentialsSecretRef:
                properties:
                  name:
                    description: A Secret in the same namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  key:
                    maxLength: 253
                    pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                    type: string
                    description: The key that holds the value, where it is neither a usual one nor the only one.
                required:
                - name
                type: object
                description: The model key, under `ANTHROPIC_AUTH_TOKEN` (a bearer token) or `ANTHROPIC_API_KEY`.
                  For Codex and OpenCode, under `OPENAI_API_KEY`.
              credentialsMode:
                description: Proxy keeps credentials out of the agent's container. Env hands them to the agent,
                  for providers that sign requests.
                enum:
                - Proxy
                - Env
                type: string
              models:
                properties:
                  sonnet:
                    maxLength: 256
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                    type: string
                    description: The id that `sonnet` stands for.
                  opus:
                    maxLength: 256
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                    type: string
                    description: The id that `opus` stands for.
                  haiku:
                    maxLength: 256
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                    type: string
                    description: The id that `haiku` stands for.
                type: object
                description: What the aliases stand for. By default Claude Code's own choice, or for another agent
                  `defaults.model`.
              prices:
                additionalProperties:
                  properties:
                    input:
                      description: US dollars for a million input tokens.
                      maximum: 100000
                      minimum: 0
                      type: number
                    output:
                      description: US dollars for a million output tokens.
                      maximum: 100000
                      minimum: 0
                      type: number
                    cacheRead:
                      maximum: 100000
                      minimum: 0
                      type: number
                      description: US dollars for a million tokens read from the cache. By default the input price.
                    cacheWrite:
                      maximum: 100000
                      minimum: 0
                      type: number
                      description: US dollars for a million tokens written to the cache. By default the input price.
                  required:
                  - input
                  - output
                  type: object
                description: Prices by model id or alias. Claude Code knows those of its own models.
                maxProperties: 64
                type: object
              contextWindows:
                additionalProperties:
                  maximum: 100000000
                  minimum: 32768
                  type: integer
                description: Tokens of context by model id or alias, for models that the agent does not know. It
                  compacts its conversation before it outgrows them.
                maxProperties: 64
                type: object
              mcp:
                properties:
                  urlTemplate:
                    description: Where a server that is not in `servers` is.
                    maxLength: 2048
                    pattern: ^(\{baseURL\}|https?://[A-Za-z0-9._:{}\[\]-]+)(/[!-~]*)?$
                    type: string
                    x-kubernetes-validations:
                    - message: must contain {name}
                      rule: self.contains('{name}')
                  servers:
                    additionalProperties:
                      properties:
                        url:
                          description: The server's Streamable HTTP endpoint.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must be an http:// or https:// URL
                            rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname() !=
                              ''
                          - message: 'must hold no user or password: reference a Secret instead'
                            rule: '!self.matches(''^[a-z]+://[^/]*@'')'
                        credentialsSecretRef:
                          properties:
                            name:
                              description: A Secret in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                              type: string
                              description: The key that holds the value, where it is neither a usual one nor the
                                only one.
                          required:
                          - name
                          type: object
                          description: 'A Secret with a bearer token under `token`. Without one, only a server at
                            `baseURL`''s origin gets a token: the model key.'
                      required:
                      - url
                      type: object
                    description: Servers that are not behind the model gateway, by name.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: a name is 1 to 64 letters, digits, _ or -
                      rule: self.all(name, name.matches('^[A-Za-z0-9_-]{1,64}$'))
                  allowed:
                    items:
                      maxLength: 64
                      pattern: ^[A-Za-z0-9_-]{1,64}$
                      type: string
                    maxItems: 256
                    type: array
                    description: The only names that runs may use. Unset allows any.
                  blocked:
                    description: Names that runs may not use, in any letter case.
                    items:
                      maxLength: 64
                      pattern: ^[A-Za-z0-9_-]{1,64}$
                      type: string
                    maxItems: 256
                    type: array
                type: object
                description: Where MCP servers are, and which ones runs may use.
              git:
                properties:
                  push:
                    enum:
                    - Branch
                    - Any
                    - None
                    type: string
                    description: 'What an agent may push: only its run''s branch, anything, or nothing. Unset means
                      Any. A run with `pullRequest` never has more than Branch. The proxy enforces it, so in Env
                      mode nothing does.'
                  credentials:
                    description: For runs that name no Secret of their own. The longest matching prefix wins.
                    items:
                      properties:
                        urlPrefix:
                          description: Repositories at or below this URL get the credential. Only whole path segments
                            match.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must be an http:// or https:// URL
                            rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname() !=
                              ''
                          - message: 'must hold no user or password: reference a Secret instead'
                            rule: '!self.matches(''^[a-z]+://[^/]*@'')'
                        secretRef:
                          properties:
                            name:
                              description: A Secret in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                              type: string
                              description: The key that holds the value, where it is neither a usual one nor the
                                only one.
                          required:
                          - name
                          type: object
                          description: A Secret with `token` or `password`, and optionally `username`.
                        host:
                          enum:
                          - GitHub
                          - GitLab
                          - Gitea
                          type: string
                          description: The kind of host, for pull requests. Forgejo counts as Gitea. Known for the
                            hosts' own domains.
                      required:
                      - urlPrefix
                      - secretRef
                      type: object
                    maxItems: 16
                    type: array
                type: object
                description: Access to repositories.
              setup:
                properties:
                  script:
                    description: Run by `bash -eo pipefail` in `/workspace`, after the clone and before the agent.
                      It runs again in each new pod of a moved or resumed run. An empty one turns the profile's
                      off.
                    maxLength: 65536
                    pattern: ^[^\x00]*$
                    type: string
                  cacheKeyFiles:
                    items:
                      maxLength: 1024
                      pattern: ^[^/\x00-\x1f\x7f][^\x00-\x1f\x7f]*$
                      type: string
                      x-kubernetes-validations:
                      - message: must not contain '..'
                        rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                    maxItems: 32
                    type: array
                    description: The files that decide the script's result, as paths or globs. Its cached result
                      is used for as long as they stay the same. By default it is used only for the same commit.
                  timeoutSeconds:
                    maximum: 31536000
                    minimum: 1
                    type: integer
                    description: How long the script may take, on top of `startTimeoutSeconds`. By default 900.
                required:
                - script
                type: object
                description: Prepares the workspace of runs that have no `setup` of their own.
              appendSystemPrompt:
                maxLength: 65536
                type: string
                description: Added to the agent's system prompt.
              env:
                description: Variables for every agent, as in a Pod.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      pattern: ^[A-Za-z_][A-Za-z0-9_.-]*$
                      type: string
                    value:
                      maxLength: 32000
                      pattern: ^[^\x00]*$
                      type: string
                      description: A literal value. `$(NAME)` expands as in a Pod.
                    valueFrom:
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                              type: string
                            optional:
                              type: boolean
                              description: Start even if the object or key is missing.
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a Secret. The agent can read the value; status and logs mask it
                            as a best effort.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                              type: string
                            optional:
                              type: boolean
                              description: Start even if the object or key is missing.
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a ConfigMap.
                        fieldRef:
                          properties:
                            apiVersion:
                              enum:
                              - v1
                              type: string
                              description: As in a Pod.
                            fieldPath:
                              description: A field of the sandbox pod, such as `metadata.name`.
                              maxLength: 512
                              type: string
                          required:
                          - fieldPath
                          type: object
                          description: A field of the pod.
                      type: object
                      x-kubernetes-validations:
                      - message: must have exactly one of secretKeyRef, configMapKeyRef and fieldRef
                        rule: '[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.fieldRef)].exists_one(x,
                          x)'
                      description: Where the value comes from.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: must not have both value and valueFrom
                    rule: '!(has(self.value) && has(self.valueFrom))'
                maxItems: 100
                type: array
              envFrom:
                description: Whole Secrets or ConfigMaps as variables for every agent, as in a Pod.
                items:
                  properties:
                    prefix:
                      maxLength: 64
                      pattern: ^[A-Za-z0-9_]*$
                      type: string
                      description: Put before each key.
                    secretRef:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        optional:
                          type: boolean
                          description: Start even if the object is missing.
                      required:
                      - name
                      type: object
                      description: All keys of a Secret. The agent can read the values; status and logs mask them
                        as a best effort.
                    configMapRef:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        optional:
                          type: boolean
                          description: Start even if the object is missing.
                      required:
                      - name
                      type: object
                      description: All keys of a ConfigMap.
                  type: object
                  x-kubernetes-validations:
                  - message: must have either secretRef or configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 16
                type: array
              defaults:
                description: For the fields that a run leaves unset.
                properties:
                  model:
                    maxLength: 256
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                    type: string
                    description: '`sonnet`, `opus` or `haiku` in any letter case, or a model id.'
                  timeoutSeconds:
                    maximum: 31536000
                    minimum: 1
                    type: integer
                    description: 'Soft limit, from the agent''s start: the phase becomes TimedOut and the agent
                      keeps working.'
                  deadlineSeconds:
                    maximum: 31536000
                    minimum: 1
                    type: integer
                    description: 'Hard limit, from the agent''s start: the agent is stopped. By default four times
                      the timeout, and at least 14400.'
                  maxTurns:
                    maximum: 1000000
                    minimum: 1
                    type: integer
                    description: The run fails rather than make more model requests than this.
                  maxBudgetUSD:
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 1000000
                    type: number
                    description: The run fails once it has cost this many US dollars. The request that crosses the
                      line is paid.
                  maxTokens:
                    maximum: 1000000000000
                    minimum: 1
                    type: integer
                    description: Backstop on tokens of all kinds, cache reads included. The proxy enforces it whatever
                      the agent does.
                  keepAliveSeconds:
                    maximum: 31536000
                    minimum: 0
                    type: integer
                    description: How long the sandbox stays attachable after the run ends.
                  ttlSecondsAfterFinished:
                    maximum: 31536000
                    minimum: 0
                    type: integer
                    description: How long after its end the run itself is deleted, with its volume. Unset here and
                      in the profile's defaults, it is kept.
                type: object
              limits:
                properties:
                  models:
                    items:
                      maxLength: 256
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    description: The only models that runs may ask for.
                  timeoutSeconds:
                    maximum: 31536000
                    minimum: 1
                    type: integer
                    description: The longest timeout.
                  deadlineSeconds:
                    maximum: 31536000
                    minimum: 1
                    type: integer
                    description: The longest deadline.
                  maxTurns:
                    maximum: 1000000
                    minimum: 1
                    type: integer
                    description: The most turns.
                  maxBudgetUSD:
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 1000000
                    type: number
                    description: The largest budget.
                  maxTokens:
                    maximum: 1000000000000
                    minimum: 1
                    type: integer
                    description: The largest token backstop.
                  keepAliveSeconds:
                    maximum: 31536000
                    minimum: 0
                    type: integer
                    description: The longest that a sandbox stays after its run.
                type: object
                description: Ceilings. A new run that asks for more fails as InvalidSpec. A default, or a limit
                  that is raised on a live run, stops at the ceiling.
              maxConcurrentRuns:
                description: Further runs wait. 0 holds all new runs.
                maximum: 100000
                minimum: 0
                type: integer
              maxQueuedRuns:
                description: A new run that finds this many waiting fails at once.
                maximum: 1000000
                minimum: 0
                type: integer
              queueOrder:
                description: 'Who gets a free slot: the oldest run, or the oldest of the requester who has the fewest
                  running.'
                enum:
                - Arrival
                - Fair
                type: string
              budget:
                properties:
                  period:
                    description: A calendar month or day, in UTC.
                    enum:
                    - Month
                    - Day
                    type: string
                  maxCostUSD:
                    maximum: 1000000000000000.0
                    minimum: 0
                    type: number
                    description: What all runs of the profile may cost in a period.
                  maxCostUSDPerUser:
                    maximum: 1000000000000000.0
                    minimum: 0
                    type: number
                    description: The same for each `requester.user`. Runs without one share such an amount.
                type: object
                description: Count what runs cost, and cap it. It needs `prices` for each model, and the credential
                  proxy.
              startTimeoutSeconds:
                description: A run fails if its agent has not started by then. Time in the queue does not count.
                maximum: 31536000
                minimum: 1
                type: integer
              suspendAfterSeconds:
                description: A run that has only waited this long, for an answer or a rate limit, gives up its pod
                  and its slot.
                maximum: 31536000
                minimum: 0
                type: integer
              warmPool:
                properties:
                  size:
                    description: Idle sandboxes to keep ready. Each serves one run. They do not count toward `maxConcurrentRuns`.
                    maximum: 500
                    minimum: 0
                    type: integer
                type: object
                description: Sandboxes that are started ahead of their runs.
              storage:
                properties:
                  size:
                    description: The size of each run's claim.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                    type: string
                  storageClassName:
                    maxLength: 253
                    type: string
                    description: Its class. By default the cluster's.
                required:
                - size
                type: object
                description: Gives each run a claim, so that it can be resumed after its pod has gone. Such runs
                  start cold.
              network:
                properties:
                  policy:
                    description: 'Give sandboxes a NetworkPolicy: no ingress; egress to DNS, the public internet
                      and this profile''s endpoints.'
                    type: boolean
                  allowedHosts:
                    items:
                      maxLength: 260
                      pattern: ^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$
                      type: string
                    maxItems: 256
                    type: array
                    description: The only hosts that sandboxes reach beside this profile's endpoints, through a
                      Squid that the operator deploys. Each is a name in lower case or `*.DOMAIN`, for ports 80
                      and 443 unless it ends in `:PORT`. An empty list allows none. Unset allows the public internet.
                  egress:
                    description: More NetworkPolicy egress rules. With `allowedHosts`, they say which private addresses
                      those hosts may have.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                    maxItems: 64
                    type: array
                  caBundle:
                    properties:
                      name:
                        description: A ConfigMap in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      key:
                        description: The key that holds PEM certificates.
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                        type: string
                    required:
                    - name
                    type: object
                    description: Private certificate authorities to trust beside the image's.
                  proxyURL:
                    maxLength: 2048
                    pattern: ^http://
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL
                      rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname() != ''
                    - message: 'must hold no user or password: reference a Secret instead'
                      rule: '!self.matches(''^[a-z]+://[^/]*@'')'
                    description: An outbound HTTP proxy for all the sandbox's traffic.
                  noProxy:
                    description: 'What is reached directly: a domain with its subdomains, an address or a CIDR range,
                      or `*` for all. A domain or an address may end in `:PORT`. `.svc` covers every Service.'
                    items:
                      maxLength: 253
                      pattern: ^[^\s,]+$
                      type: string
                    maxItems: 64
                    type: array
                type: object
                description: What sandboxes can reach, and how.
                x-kubernetes-validations:
                - message: 'allowedHosts needs the NetworkPolicy, or an agent could go around it: remove policy:
                    false'
                  rule: '!has(self.allowedHosts) || !has(self.policy) || self.policy'
                - message: 'allowedHosts cannot be combined with proxyURL: keep the list of hosts in that proxy'
                  rule: '!has(self.allowedHosts) || !has(self.proxyURL)'
              resources:
                properties:
                  requests:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                      maxLength: 32
                      pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP]|e[0-9]+)?$
                    description: As in a Pod.
                    maxProperties: 16
                    type: object
                  limits:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                      maxLength: 32
                      pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP]|e[0-9]+)?$
                    description: As in a Pod.
                    maxProperties: 16
                    type: object
                type: object
                description: For the agent's container. CPU and memory are bounded, and storage is requested, even
                  where this leaves them out.
              scratchSize:
                description: The limit on each of the workspace (without a claim), the home directory and `/tmp`.
                  Past it the pod is evicted.
                maxLength: 32
                pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                type: string
              runAsUser:
                description: The user and group id of the sandbox's processes.
                maximum: 2147483647
                minimum: 1
                type: integer
              podLabels:
                additionalProperties:
                  maxLength: 63
                  type: string
                description: Added to sandbox pods.
                maxProperties: 64
                type: object
              podAnnotations:
                additionalProperties:
                  maxLength: 16384
                  type: string
                description: Added to sandbox pods.
                maxProperties: 64
                type: object
              runtimeClassName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                description: A RuntimeClass such as gVisor or Kata.
              priorityClassName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                description: As in a Pod.
              serviceAccountName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                description: For cloud workload identity. The sandbox never gets a Kubernetes token.
              nodeSelector:
                additionalProperties:
                  maxLength: 63
                  type: string
                maxProperties: 64
                type: object
                description: As in a Pod.
              tolerations:
                items:
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
                maxItems: 64
                type: array
                description: As in a Pod.
              affinity:
                x-kubernetes-preserve-unknown-fields: true
                type: object
                description: As in a Pod.
              imagePullSecrets:
                items:
                  properties:
                    name:
                      description: The object's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                description: As in a Pod.
            required:
            - image
            type: object
            description: An edit applies to runs that have not yet started, and replaces the warm pool.
            x-kubernetes-validations:
            - rule: '!has(self.budget) || has(self.prices) && size(self.prices) > 0'
              fieldPath: .budget
              message: needs prices for the models
            - rule: '!has(self.budget) || !has(self.credentialsMode) || self.credentialsMode == ''Proxy'''
              fieldPath: .budget
              message: needs credentialsMode Proxy
            - rule: '!has(self.budget) || !has(self.maxConcurrentRuns) || self.maxConcurrentRuns <= 1000'
              fieldPath: .budget
              message: needs a maxConcurrentRuns of at most 1000
            - rule: '!has(self.network) || !has(self.network.allowedHosts) || !has(self.mcp) || !has(self.mcp.urlTemplate)
                || !self.mcp.urlTemplate.matches(r''^https?://[^./]*[{]name[}][^./]*[.][^./:]+([:/]|$)'')'
              fieldPath: .mcp.urlTemplate
              message: beside network.allowedHosts, write the host as {name}.NAMESPACE.svc
          status:
            properties:
              ready:
                description: Warm sandboxes that a run could claim now.
                minimum: 0
                type: integer
              running:
                description: Runs that hold one of the `maxConcurrentRuns` slots.
                minimum: 0
                type: integer
              queued:
                description: Runs that wait for a slot.
                minimum: 0
                type: integer
              archive:
                maxLength: 255
                type: string
                description: The Service of the archive that keeps this profile's runs, as NAMESPACE/NAME.
              budget:
                properties:
                  spentUSD:
                    description: In this period.
                    maximum: 1000000000000000.0
                    minimum: 0
                    type: number
                  mostByOneUserUSD:
                    description: The largest part of it.
                    maximum: 1000000000000000.0
                    minimum: 0
                    type: number
                  resetTime:
                    description: When the next period begins.
                    format: date-time
                    type: string
                required:
                - spentUSD
                - mostByOneUserUSD
                - resetTime
                type: object
                description: How much of the budget is used.
              observedGeneration:
                minimum: 0
                type: integer
                description: The generation of the spec that this status reflects.
              conditions:
                description: WarmPoolReady, when there is a pool.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      maxLength: 64
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word.
                      maxLength: 64
                      type: string
                    message:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
            description: The profile's load.
        required:
        - spec
        type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subagentruns.subagent.dev
spec:
  group: subagent.dev
  scope: Namespaced
  names:
    kind: SubAgentRun
    plural: subagentruns
    singular: subagentrun
    shortNames:
    - sar
    categories:
    - subagent
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Model
      type: string
      jsonPath: .status.effective.model
    - name: Turns
      type: integer
      jsonPath: .status.usage.turns
    - name: Cost
      type: number
      jsonPath: .status.usage.costUSD
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Pod
      type: string
      jsonPath: .status.podName
      priority: 1
    - name: Description
      type: string
      jsonPath: .spec.description
      priority: 1
    schema:
      openAPIV3Schema:
        description: A task for an agent. It runs once, in its own sandbox pod, and the summary comes back in status.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The task and its limits. Only `cancel`, `timeoutSeconds`, `deadlineSeconds`, `keepAliveSeconds`
              and `ttlSecondsAfterFinished` can be changed, and `messages` can be added to.
            properties:
              prompt:
                description: The task. It reaches the model as text, never as a command.
                maxLength: 262144
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: must not be blank
                  rule: self.matches(r'[^\p{Z}\p{C}]')
              description:
                maxLength: 256
                pattern: ^[^\x00-\x1f\x7f]*$
                type: string
                description: One line for lists.
              files:
                items:
                  properties:
                    path:
                      description: Where it goes, relative to `/workspace`. A file that is already there is replaced.
                      maxLength: 1024
                      pattern: ^[^/\x00-\x1f\x7f][^\x00-\x1f\x7f]*$
                      type: string
                      x-kubernetes-validations:
                      - message: must not contain '..'
                        rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                    content:
                      maxLength: 262144
                      type: string
                      description: Its text.
                    configMapKeyRef:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        key:
                          description: The key that holds the value.
                          maxLength: 253
                          pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                          type: string
                        optional:
                          type: boolean
                          description: Start even if the object or key is missing.
                      required:
                      - name
                      - key
                      type: object
                      description: A key of a ConfigMap's `data` or `binaryData`. The run waits for a missing one.
                    upload:
                      maxLength: 64
                      pattern: ^[0-9a-f]{64}$
                      type: string
                      description: A file or folder that the command line, the client or the gateway sends to the
                        archive.
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: must have exactly one of content, configMapKeyRef and upload
                    rule: '[has(self.content), has(self.configMapKeyRef), has(self.upload)].exists_one(x, x)'
                maxItems: 100
                type: array
                description: Written into the workspace before the agent starts, after any clone.
                x-kubernetes-list-map-keys:
                - path
                x-kubernetes-list-type: map
              outputSchema:
                x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-map-type: atomic
                description: A JSON Schema of at most 32 KiB. The agent's last message must be such JSON, and becomes
                  `status.output`.
              canAsk:
                type: boolean
                description: Let the agent ask a question, and wait for a message that answers it.
              messages:
                items:
                  properties:
                    id:
                      description: Any name that no other message of the run has. With it, sending can be repeated
                        safely.
                      maxLength: 64
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                      type: string
                    text:
                      description: It reaches the model as text, never as a command.
                      maxLength: 16384
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must not be blank
                        rule: self.matches(r'[^\p{Z}\p{C}]')
                  required:
                  - id
                  - text
                  type: object
                maxItems: 100
                type: array
                description: The agent reads each at its next step, once and in order. Append to it while the run
                  is live. A message also answers an open question.
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
              resumeFrom:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                description: An earlier run whose conversation and files this one continues, once that run has ended.
              cancel:
                type: boolean
                description: Set to true to end the agent and all that it started. It cannot be taken back.
              model:
                maxLength: 256
                pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                type: string
                description: '`sonnet`, `opus` or `haiku` in any letter case, or a model id.'
              timeoutSeconds:
                maximum: 31536000
                minimum: 1
                type: integer
                description: 'Soft limit, from the agent''s start: the phase becomes TimedOut and the agent keeps
                  working.'
              deadlineSeconds:
                maximum: 31536000
                minimum: 1
                type: integer
                description: 'Hard limit, from the agent''s start: the agent is stopped. By default four times the
                  timeout, and at least 14400.'
              maxTurns:
                maximum: 1000000
                minimum: 1
                type: integer
                description: The run fails rather than make more model requests than this.
              maxBudgetUSD:
                minimum: 0
                exclusiveMinimum: true
                maximum: 1000000
                type: number
                description: The run fails once it has cost this many US dollars. The request that crosses the line
                  is paid.
              maxTokens:
                maximum: 1000000000000
                minimum: 1
                type: integer
                description: Backstop on tokens of all kinds, cache reads included. The proxy enforces it whatever
                  the agent does.
              keepAliveSeconds:
                maximum: 31536000
                minimum: 0
                type: integer
                description: How long the sandbox stays attachable after the run ends.
              ttlSecondsAfterFinished:
                maximum: 31536000
                minimum: 0
                type: integer
                description: How long after its end the run itself is deleted, with its volume. Unset here and in
                  the profile's defaults, it is kept.
              profile:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                description: The SubAgentProfile that says how the run executes. By default `default`.
              workingDirectory:
                maxLength: 1024
                pattern: ^/[^\x00-\x1f\x7f]*$
                type: string
                x-kubernetes-validations:
                - message: must not contain '..'
                  rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                description: Where the agent starts. By default `/workspace`, of which `/home/assistant` is a second
                  name.
              workspace:
                properties:
                  git:
                    properties:
                      url:
                        description: The repository, over HTTP or HTTPS. It is cloned into `/workspace`.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http:// or https:// URL
                          rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname() != ''
                        - message: 'must hold no token or password: reference a Secret instead'
                          rule: '!self.matches(''^[a-z]+://[^/]*@'') || self.matches(''^[a-z]+://[A-Za-z0-9._-]{1,30}@[^/@]+/'')
                            && !self.contains(''//glpat-'')'
                      ref:
                        maxLength: 255
                        pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                        type: string
                        x-kubernetes-validations:
                        - message: must be a valid git reference name
                          rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                        description: The branch, tag or commit to start from. By default the repository's default
                          branch.
                      branch:
                        maxLength: 255
                        pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                        type: string
                        x-kubernetes-validations:
                        - message: must be a valid git reference name
                          rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                        description: The branch that the agent works on and can push. By default `subagent/NAME-SUFFIX`.
                          Without `ref`, one that the remote has is continued.
                      secretRef:
                        properties:
                          name:
                            description: A Secret in the same namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          key:
                            maxLength: 253
                            pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                            type: string
                            description: The key that holds the value, where it is neither a usual one nor the only
                              one.
                        required:
                        - name
                        type: object
                        description: A Secret with `token` or `password`, and optionally `username`. By default
                          the profile's credentials for this URL. It also serves submodules and `repositories` of
                          the same owner.
                      depth:
                        maximum: 1000000
                        minimum: 1
                        type: integer
                        description: How many commits of history to fetch. By default all.
                      submodules:
                        type: boolean
                        description: Check out submodules, to read. By default true.
                      lfs:
                        type: boolean
                        description: Download Git LFS files. By default true.
                      host:
                        enum:
                        - GitHub
                        - GitLab
                        - Gitea
                        type: string
                        description: The kind of host, for `pullRequest`. By default that of the profile's credentials
                          for this URL.
                    required:
                    - url
                    type: object
                    description: A repository to work on.
                  repositories:
                    items:
                      properties:
                        url:
                          description: The repository, over HTTP or HTTPS. It gets the credentials that match its
                            URL.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must be an http:// or https:// URL
                            rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname() !=
                              ''
                          - message: 'must hold no token or password: reference a Secret instead'
                            rule: '!self.matches(''^[a-z]+://[^/]*@'') || self.matches(''^[a-z]+://[A-Za-z0-9._-]{1,30}@[^/@]+/'')
                              && !self.contains(''//glpat-'')'
                        ref:
                          maxLength: 255
                          pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                          type: string
                          x-kubernetes-validations:
                          - message: must be a valid git reference name
                            rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                          description: A branch, tag or commit. By default the repository's default branch.
                        path:
                          description: Where it goes, relative to `/workspace`.
                          maxLength: 1024
                          pattern: ^[^/\x00-\x1f\x7f][^\x00-\x1f\x7f]*$
                          type: string
                          x-kubernetes-validations:
                          - message: must be a folder of its own
                            rule: '!self.matches(''^[./]*$|(^|/)[.]git(/|$)'')'
                      required:
                      - url
                      - path
                      type: object
                    maxItems: 8
                    type: array
                    description: Further repositories, to read. They cannot be pushed to, and are not in the diff.
                    x-kubernetes-list-map-keys:
                    - path
                    x-kubernetes-list-type: map
                  persistentVolumeClaim:
                    properties:
                      claimName:
                        description: An existing PersistentVolumeClaim. It is never deleted.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      subPath:
                        maxLength: 512
                        pattern: ^[^/\x00-\x1f][^\x00-\x1f]*$
                        type: string
                        x-kubernetes-validations:
                        - message: must not contain '..'
                          rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                        description: The folder on the claim that becomes `/workspace`. By default its root.
                    required:
                    - claimName
                    type: object
                    description: Keeps the files and the conversation past the pod. By default the profile's `storage`,
                      if any.
                type: object
                description: Where the files come from, and where they stay.
              credentialsSecretRef:
                properties:
                  name:
                    description: A Secret in the same namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  key:
                    maxLength: 253
                    pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                    type: string
                    description: The key that holds the value, where it is neither a usual one nor the only one.
                required:
                - name
                type: object
                description: A model key in place of the profile's, in a Secret of the same form.
              env:
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      pattern: ^[A-Za-z_][A-Za-z0-9_.-]*$
                      type: string
                    value:
                      maxLength: 32000
                      pattern: ^[^\x00]*$
                      type: string
                      description: A literal value. `$(NAME)` expands as in a Pod.
                    valueFrom:
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                              type: string
                            optional:
                              type: boolean
                              description: Start even if the object or key is missing.
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a Secret. The agent can read the value; status and logs mask it
                            as a best effort.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                              type: string
                            optional:
                              type: boolean
                              description: Start even if the object or key is missing.
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a ConfigMap.
                        fieldRef:
                          properties:
                            apiVersion:
                              enum:
                              - v1
                              type: string
                              description: As in a Pod.
                            fieldPath:
                              description: A field of the sandbox pod, such as `metadata.name`.
                              maxLength: 512
                              type: string
                          required:
                          - fieldPath
                          type: object
                          description: A field of the pod.
                      type: object
                      x-kubernetes-validations:
                      - message: must have exactly one of secretKeyRef, configMapKeyRef and fieldRef
                        rule: '[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.fieldRef)].exists_one(x,
                          x)'
                      description: Where the value comes from.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: must not have both value and valueFrom
                    rule: '!(has(self.value) && has(self.valueFrom))'
                  - message: 'name is reserved: this variable routes credentials or drives the runner'
                    rule: '!self.name.matches(''^((SUBAGENT_|ANTHROPIC_|MCP_AUTH_TOKEN|TMUX|CLAUDE_CODE_USE_).*|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(SIMPLE|SAFE_MODE|OAUTH_TOKEN)|NODE_TLS_REJECT_UNAUTHORIZED|HOME|PATH|BASH_ENV|LD_PRELOAD|LD_AUDIT|(?i:(https?|all|no)_proxy))$'')'
                maxItems: 100
                type: array
                description: Variables for the agent, as in a Pod. Names that route credentials or drive the runner
                  are refused.
              envFrom:
                items:
                  properties:
                    prefix:
                      maxLength: 64
                      pattern: ^[A-Za-z0-9_]*$
                      type: string
                      description: Put before each key.
                    secretRef:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        optional:
                          type: boolean
                          description: Start even if the object is missing.
                      required:
                      - name
                      type: object
                      description: All keys of a Secret. The agent can read the values; status and logs mask them
                        as a best effort.
                    configMapRef:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        optional:
                          type: boolean
                          description: Start even if the object is missing.
                      required:
                      - name
                      type: object
                      description: All keys of a ConfigMap.
                  type: object
                  x-kubernetes-validations:
                  - message: must have either secretRef or configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 16
                type: array
                description: Whole Secrets or ConfigMaps as variables, as in a Pod. Reserved names among them are
                  ignored.
              setup:
                properties:
                  script:
                    description: Run by `bash -eo pipefail` in `/workspace`, after the clone and before the agent.
                      It runs again in each new pod of a moved or resumed run. An empty one turns the profile's
                      off.
                    maxLength: 65536
                    pattern: ^[^\x00]*$
                    type: string
                  cacheKeyFiles:
                    items:
                      maxLength: 1024
                      pattern: ^[^/\x00-\x1f\x7f][^\x00-\x1f\x7f]*$
                      type: string
                      x-kubernetes-validations:
                      - message: must not contain '..'
                        rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                    maxItems: 32
                    type: array
                    description: The files that decide the script's result, as paths or globs. Its cached result
                      is used for as long as they stay the same. By default it is used only for the same commit.
                  timeoutSeconds:
                    maximum: 31536000
                    minimum: 1
                    type: integer
                    description: How long the script may take, on top of `startTimeoutSeconds`. By default 900.
                required:
                - script
                type: object
                description: Prepares the workspace, as by installing dependencies. By default the profile's.
              requester:
                properties:
                  user:
                    maxLength: 320
                    pattern: ^[^\x00-\x1f\x7f]*$
                    type: string
                    description: An email address. It is the git author's, and goes upstream as `x-openwebui-user-email`.
                  name:
                    maxLength: 256
                    pattern: ^[^\x00-\x1f\x7f]*$
                    type: string
                    description: The git author's name.
                  chat:
                    maxLength: 1024
                    pattern: ^[^\x00-\x1f\x7f]*$
                    type: string
                    description: The conversation that asked. Where there is no user, the gateway shows the run
                      only to it.
                type: object
                description: Who asked.
              mcpServers:
                items:
                  maxLength: 64
                  pattern: ^[A-Za-z0-9_-]{1,64}$
                  type: string
                  x-kubernetes-validations:
                  - message: this server is blocked, because an agent could use it to start more agents
                    rule: '!(self.lowerAscii() in [''docker_ai'', ''docker-ai''])'
                maxItems: 32
                type: array
                description: The MCP servers whose tools the agent gets, by name. It gets no others.
              pullRequest:
                properties:
                  title:
                    maxLength: 200
                    minLength: 1
                    pattern: ^[^\x00-\x1f\x7f]*$
                    type: string
                    description: By default the run's description, or the first line of its prompt.
                  base:
                    maxLength: 255
                    pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a valid git reference name
                      rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                    description: The branch to merge into. By default `workspace.git.ref` if that is a branch, and
                      otherwise the repository's default branch.
                  draft:
                    type: boolean
                    description: Open it as a draft.
                  followUp:
                    type: boolean
                    description: Let a review comment or a failed check continue the conversation, through the gateway's
                      webhook.
                type: object
                description: When the agent succeeds, commit and push its work, and open or update one pull request.
            required:
            - prompt
            type: object
            x-kubernetes-validations:
            - rule: 'has(self.prompt) ? has(oldSelf.prompt) && self.prompt == oldSelf.prompt : !has(oldSelf.prompt)'
              fieldPath: .prompt
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.description) ? has(oldSelf.description) && self.description == oldSelf.description
                : !has(oldSelf.description)'
              fieldPath: .description
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.files) ? has(oldSelf.files) && self.files == oldSelf.files : !has(oldSelf.files)'
              fieldPath: .files
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.outputSchema) ? has(oldSelf.outputSchema) && self.outputSchema == oldSelf.outputSchema
                : !has(oldSelf.outputSchema)'
              fieldPath: .outputSchema
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.canAsk) ? has(oldSelf.canAsk) && self.canAsk == oldSelf.canAsk : !has(oldSelf.canAsk)'
              fieldPath: .canAsk
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.resumeFrom) ? has(oldSelf.resumeFrom) && self.resumeFrom == oldSelf.resumeFrom : !has(oldSelf.resumeFrom)'
              fieldPath: .resumeFrom
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.model) ? has(oldSelf.model) && self.model == oldSelf.model : !has(oldSelf.model)'
              fieldPath: .model
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.maxTurns) ? has(oldSelf.maxTurns) && self.maxTurns == oldSelf.maxTurns : !has(oldSelf.maxTurns)'
              fieldPath: .maxTurns
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.maxBudgetUSD) ? has(oldSelf.maxBudgetUSD) && self.maxBudgetUSD == oldSelf.maxBudgetUSD
                : !has(oldSelf.maxBudgetUSD)'
              fieldPath: .maxBudgetUSD
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.maxTokens) ? has(oldSelf.maxTokens) && self.maxTokens == oldSelf.maxTokens : !has(oldSelf.maxTokens)'
              fieldPath: .maxTokens
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.profile) ? has(oldSelf.profile) && self.profile == oldSelf.profile : !has(oldSelf.profile)'
              fieldPath: .profile
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.workingDirectory) ? has(oldSelf.workingDirectory) && self.workingDirectory == oldSelf.workingDirectory
                : !has(oldSelf.workingDirectory)'
              fieldPath: .workingDirectory
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.workspace) ? has(oldSelf.workspace) && self.workspace == oldSelf.workspace : !has(oldSelf.workspace)'
              fieldPath: .workspace
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.credentialsSecretRef) ? has(oldSelf.credentialsSecretRef) && self.credentialsSecretRef
                == oldSelf.credentialsSecretRef : !has(oldSelf.credentialsSecretRef)'
              fieldPath: .credentialsSecretRef
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.env) ? has(oldSelf.env) && self.env == oldSelf.env : !has(oldSelf.env)'
              fieldPath: .env
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.envFrom) ? has(oldSelf.envFrom) && self.envFrom == oldSelf.envFrom : !has(oldSelf.envFrom)'
              fieldPath: .envFrom
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.setup) ? has(oldSelf.setup) && self.setup == oldSelf.setup : !has(oldSelf.setup)'
              fieldPath: .setup
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.requester) ? has(oldSelf.requester) && self.requester == oldSelf.requester : !has(oldSelf.requester)'
              fieldPath: .requester
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.mcpServers) ? has(oldSelf.mcpServers) && self.mcpServers == oldSelf.mcpServers : !has(oldSelf.mcpServers)'
              fieldPath: .mcpServers
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: 'has(self.pullRequest) ? has(oldSelf.pullRequest) && self.pullRequest == oldSelf.pullRequest
                : !has(oldSelf.pullRequest)'
              fieldPath: .pullRequest
              message: 'cannot be changed: create another run, with resumeFrom to continue this one'
            - rule: '!has(oldSelf.cancel) || !oldSelf.cancel || (has(self.cancel) && self.cancel)'
              fieldPath: .cancel
              message: cannot be taken back
            - rule: '!has(oldSelf.messages) || (has(self.messages) && size(self.messages) >= size(oldSelf.messages)
                && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
                26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49,
                50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73,
                74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97,
                98, 99].all(i, i >= size(oldSelf.messages) || self.messages[i] == oldSelf.messages[i]))'
              fieldPath: .messages
              message: can only be added to, at its end
          status:
            properties:
              phase:
                enum:
                - Pending
                - Running
                - TimedOut
                - Succeeded
                - Failed
                - Cancelled
                type: string
                description: 'Succeeded, Failed and Cancelled are final and never change. TimedOut is not: the agent
                  works on.'
                x-kubernetes-validations:
                - rule: self == oldSelf || !(oldSelf in ['Succeeded', 'Failed', 'Cancelled'])
                  message: a final phase never changes
              reason:
                description: Why the run is in this phase, in one word. New reasons may be added.
                maxLength: 64
                type: string
              message:
                description: The cause and, where there is one, the cure.
                maxLength: 1024
                type: string
              summary:
                maxLength: 32768
                type: string
                description: The agent's answer, at most 32 KiB. For a failed or cancelled run, its latest text.
              summaryTruncated:
                description: The summary was cut. `subagent result` prints all of it, from the sandbox or the archive.
                type: boolean
              output:
                description: The answer as JSON, once it has been checked against `spec.outputSchema`.
                x-kubernetes-preserve-unknown-fields: true
              question:
                properties:
                  text:
                    description: What the agent asks.
                    maxLength: 4000
                    type: string
                  options:
                    description: Answers that it suggests. Any other text will do.
                    items:
                      maxLength: 200
                      type: string
                    maxItems: 10
                    type: array
                required:
                - text
                type: object
                description: What the agent has asked, until a message has reached it.
              messagesDelivered:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: How many of `spec.messages` the agent has been given.
              timedOut:
                description: The run outlasted its timeout. This stays true after a late answer.
                type: boolean
              activity:
                maxLength: 200
                type: string
                description: What the agent is doing now.
              recentActions:
                items:
                  properties:
                    time:
                      description: When it happened.
                      format: date-time
                      type: string
                    text:
                      description: What the agent said or did.
                      maxLength: 200
                      type: string
                  required:
                  - time
                  - text
                  type: object
                maxItems: 20
                type: array
                description: The last things that the agent did, oldest first.
              activityIntervalSeconds:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: Set while many runs are busy. Activity is then written only this often, unless the
                  run is followed.
              refusedHosts:
                items:
                  maxLength: 200
                  type: string
                maxItems: 20
                type: array
                description: The first hosts that the profile's `network.allowedHosts` kept the agent or its set-up
                  from.
              usage:
                properties:
                  turns:
                    description: Model requests.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  inputTokens:
                    description: Input tokens that were not cached.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  outputTokens:
                    description: Output tokens.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  cacheReadTokens:
                    description: Input tokens read from the cache.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  cacheWriteTokens:
                    description: Input tokens written to the cache.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  costUSD:
                    maximum: 1000000000.0
                    minimum: 0
                    type: number
                    description: 'US dollars. Absent when the model''s prices are unknown: state them in the profile''s
                      `prices`.'
                type: object
                description: What this run has used, as its sandbox reports it.
              effective:
                properties:
                  profile:
                    description: The profile.
                    maxLength: 255
                    type: string
                  agent:
                    enum:
                    - claude
                    - codex
                    - opencode
                    type: string
                    description: The agent program, unless it is Claude Code.
                  model:
                    description: The model.
                    maxLength: 256
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                    type: string
                  timeoutSeconds:
                    description: The soft limit.
                    maximum: 31536000
                    minimum: 1
                    type: integer
                  deadlineSeconds:
                    description: The hard limit.
                    maximum: 31536000
                    minimum: 1
                    type: integer
                  startTimeoutSeconds:
                    description: How long the start may take.
                    maximum: 31536000
                    minimum: 1
                    type: integer
                  maxTurns:
                    maximum: 1000000
                    minimum: 1
                    type: integer
                    description: The limit on model requests.
                  maxBudgetUSD:
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 1000000
                    type: number
                    description: The limit on cost.
                  maxTokens:
                    description: The backstop on tokens.
                    maximum: 1000000000000
                    minimum: 1
                    type: integer
                  keepAliveSeconds:
                    description: How long the sandbox stays after the end.
                    maximum: 31536000
                    minimum: 0
                    type: integer
                  ttlSecondsAfterFinished:
                    maximum: 31536000
                    minimum: 0
                    type: integer
                    description: How long the run stays after the end.
                  defaultTTLSeconds:
                    maximum: 31536000
                    minimum: 0
                    type: integer
                    description: The profile's TTL, which applies again if the spec's is removed.
                required:
                - profile
                - model
                - timeoutSeconds
                - deadlineSeconds
                - startTimeoutSeconds
                - maxTokens
                - keepAliveSeconds
                type: object
                description: The settings after the profile's defaults and ceilings. Present once the run has left
                  the queue.
              git:
                properties:
                  branch:
                    description: The branch that is checked out.
                    maxLength: 255
                    type: string
                  commit:
                    description: Its latest commit.
                    maxLength: 255
                    type: string
                  filesChanged:
                    description: Files that differ from the commit that was cloned, uncommitted and new ones included.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  insertions:
                    description: Lines added.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  deletions:
                    description: Lines removed.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  pushed:
                    type: boolean
                    description: The remote's branch is at `commit`, and nothing is uncommitted.
                  leftOut:
                    items:
                      maxLength: 200
                      type: string
                    maxItems: 20
                    type: array
                    description: Nested repositories and submodules whose work is in neither the patch nor the branch.
                      `subagent cp` gets it.
                required:
                - branch
                - commit
                type: object
                description: The work in the repository.
              submodules:
                items:
                  maxLength: 512
                  type: string
                maxItems: 32
                type: array
                description: Those that the agent can read with a credential. The list is fixed before the agent
                  starts.
              pullRequest:
                properties:
                  url:
                    description: Its page.
                    maxLength: 2048
                    pattern: ^https?://[!-~]+$
                    type: string
                  number:
                    description: Its number in the repository.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                required:
                - url
                - number
                type: object
                description: The pull request that holds the work.
              sessionId:
                maxLength: 255
                type: string
                description: The agent's session.
              podName:
                maxLength: 255
                type: string
                description: The sandbox pod.
              podUID:
                maxLength: 255
                type: string
                description: Recorded before the agent is started. The run goes on in another pod only from a sealed
                  checkpoint.
              moves:
                minimum: 0
                type: integer
                description: How often the run has gone on in a new pod, after an eviction or a suspension.
              suspensions:
                minimum: 0
                type: integer
                description: How many of those moves were suspensions.
              suspension:
                properties:
                  until:
                    format: date-time
                    type: string
                    description: When the model's rate limit ends. A message wakes the run sooner.
                  woken:
                    type: boolean
                    description: The wait is over, and the run is in the queue for a slot.
                type: object
                description: Present while the run only waits, with no pod and no slot.
              formerPodUIDs:
                items:
                  maxLength: 255
                  type: string
                maxItems: 10
                type: array
                description: The last pods that it has left.
              formerTokens:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: What the proxies of the pods that it has left counted against `maxTokens`.
              movingSince:
                format: date-time
                type: string
                description: Present from an eviction or a suspension until the agent works again.
              archive:
                properties:
                  service:
                    description: The archive's Service, as NAMESPACE/NAME.
                    maxLength: 255
                    type: string
                  readKey:
                    description: Opens this run's record for reading, to anyone who can reach the archive.
                    maxLength: 255
                    type: string
                  writerDigest:
                    maxLength: 255
                    type: string
                    description: A digest of the key with which the run's present sandbox writes. The key never
                      leaves it.
                  restoreFrom:
                    maxLength: 255
                    type: string
                    description: The UID of a resumed run. This record begins as a copy of that run's, which is
                      kept until then.
                  checkpointTime:
                    format: date-time
                    type: string
                    description: When the record last changed.
                  leftOut:
                    description: What the record lacks, and why.
                    items:
                      maxLength: 200
                      type: string
                    maxItems: 20
                    type: array
                  cacheScope:
                    maxLength: 255
                    type: string
                    description: Names the cached results of `setup` that this run may use.
                  writesCache:
                    type: boolean
                    description: The run may add one, until its agent starts.
                required:
                - service
                - readKey
                type: object
                description: 'The run''s record in the archive: answer, conversation, log, patch and files.'
              warmStart:
                type: boolean
                description: 'The pod was already running: from the warm pool, or the resumed run''s.'
              coldStartReason:
                maxLength: 1024
                type: string
                description: Why the run did not get a sandbox from its profile's warm pool.
              configMapName:
                maxLength: 255
                type: string
                description: The ConfigMap that holds `mcp.json`.
              claimName:
                maxLength: 255
                type: string
                description: The PersistentVolumeClaim that was made from the profile's `storage`. It is deleted
                  with the run.
              attachCommand:
                maxLength: 1024
                type: string
                description: Opens the agent's terminal. Absent once the sandbox has gone.
              inherited:
                properties:
                  profile:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The SubAgentProfile that says how the run executes. By default `default`.
                  workingDirectory:
                    maxLength: 1024
                    pattern: ^/[^\x00-\x1f\x7f]*$
                    type: string
                    x-kubernetes-validations:
                    - message: must not contain '..'
                      rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                    description: Where the agent starts. By default `/workspace`, of which `/home/assistant` is
                      a second name.
                  workspace:
                    properties:
                      git:
                        properties:
                          url:
                            description: The repository, over HTTP or HTTPS. It is cloned into `/workspace`.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: must be an http:// or https:// URL
                              rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname()
                                != ''
                            - message: 'must hold no token or password: reference a Secret instead'
                              rule: '!self.matches(''^[a-z]+://[^/]*@'') || self.matches(''^[a-z]+://[A-Za-z0-9._-]{1,30}@[^/@]+/'')
                                && !self.contains(''//glpat-'')'
                          ref:
                            maxLength: 255
                            pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                            type: string
                            x-kubernetes-validations:
                            - message: must be a valid git reference name
                              rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                            description: The branch, tag or commit to start from. By default the repository's default
                              branch.
                          branch:
                            maxLength: 255
                            pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                            type: string
                            x-kubernetes-validations:
                            - message: must be a valid git reference name
                              rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                            description: The branch that the agent works on and can push. By default `subagent/NAME-SUFFIX`.
                              Without `ref`, one that the remote has is continued.
                          secretRef:
                            properties:
                              name:
                                description: A Secret in the same namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              key:
                                maxLength: 253
                                pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                                type: string
                                description: The key that holds the value, where it is neither a usual one nor the
                                  only one.
                            required:
                            - name
                            type: object
                            description: A Secret with `token` or `password`, and optionally `username`. By default
                              the profile's credentials for this URL. It also serves submodules and `repositories`
                              of the same owner.
                          depth:
                            maximum: 1000000
                            minimum: 1
                            type: integer
                            description: How many commits of history to fetch. By default all.
                          submodules:
                            type: boolean
                            description: Check out submodules, to read. By default true.
                          lfs:
                            type: boolean
                            description: Download Git LFS files. By default true.
                          host:
                            enum:
                            - GitHub
                            - GitLab
                            - Gitea
                            type: string
                            description: The kind of host, for `pullRequest`. By default that of the profile's credentials
                              for this URL.
                        required:
                        - url
                        type: object
                        description: A repository to work on.
                      repositories:
                        items:
                          properties:
                            url:
                              description: The repository, over HTTP or HTTPS. It gets the credentials that match
                                its URL.
                              maxLength: 2048
                              type: string
                              x-kubernetes-validations:
                              - message: must be an http:// or https:// URL
                                rule: self.matches('^https?://[!-~]+$') && isURL(self) && url(self).getHostname()
                                  != ''
                              - message: 'must hold no token or password: reference a Secret instead'
                                rule: '!self.matches(''^[a-z]+://[^/]*@'') || self.matches(''^[a-z]+://[A-Za-z0-9._-]{1,30}@[^/@]+/'')
                                  && !self.contains(''//glpat-'')'
                            ref:
                              maxLength: 255
                              pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                              type: string
                              x-kubernetes-validations:
                              - message: must be a valid git reference name
                                rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                              description: A branch, tag or commit. By default the repository's default branch.
                            path:
                              description: Where it goes, relative to `/workspace`.
                              maxLength: 1024
                              pattern: ^[^/\x00-\x1f\x7f][^\x00-\x1f\x7f]*$
                              type: string
                              x-kubernetes-validations:
                              - message: must be a folder of its own
                                rule: '!self.matches(''^[./]*$|(^|/)[.]git(/|$)'')'
                          required:
                          - url
                          - path
                          type: object
                        maxItems: 8
                        type: array
                        description: Further repositories, to read. They cannot be pushed to, and are not in the
                          diff.
                        x-kubernetes-list-map-keys:
                        - path
                        x-kubernetes-list-type: map
                      persistentVolumeClaim:
                        properties:
                          claimName:
                            description: An existing PersistentVolumeClaim. It is never deleted.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          subPath:
                            maxLength: 512
                            pattern: ^[^/\x00-\x1f][^\x00-\x1f]*$
                            type: string
                            x-kubernetes-validations:
                            - message: must not contain '..'
                              rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                            description: The folder on the claim that becomes `/workspace`. By default its root.
                        required:
                        - claimName
                        type: object
                        description: Keeps the files and the conversation past the pod. By default the profile's
                          `storage`, if any.
                    type: object
                    description: Where the files come from, and where they stay.
                  credentialsSecretRef:
                    properties:
                      name:
                        description: A Secret in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      key:
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                        type: string
                        description: The key that holds the value, where it is neither a usual one nor the only
                          one.
                    required:
                    - name
                    type: object
                    description: A model key in place of the profile's, in a Secret of the same form.
                  env:
                    items:
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          pattern: ^[A-Za-z_][A-Za-z0-9_.-]*$
                          type: string
                        value:
                          maxLength: 32000
                          pattern: ^[^\x00]*$
                          type: string
                          description: A literal value. `$(NAME)` expands as in a Pod.
                        valueFrom:
                          properties:
                            secretKeyRef:
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key that holds the value.
                                  maxLength: 253
                                  pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                                  type: string
                                optional:
                                  type: boolean
                                  description: Start even if the object or key is missing.
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a Secret. The agent can read the value; status and logs mask
                                it as a best effort.
                            configMapKeyRef:
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key that holds the value.
                                  maxLength: 253
                                  pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]*$
                                  type: string
                                optional:
                                  type: boolean
                                  description: Start even if the object or key is missing.
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a ConfigMap.
                            fieldRef:
                              properties:
                                apiVersion:
                                  enum:
                                  - v1
                                  type: string
                                  description: As in a Pod.
                                fieldPath:
                                  description: A field of the sandbox pod, such as `metadata.name`.
                                  maxLength: 512
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              description: A field of the pod.
                          type: object
                          x-kubernetes-validations:
                          - message: must have exactly one of secretKeyRef, configMapKeyRef and fieldRef
                            rule: '[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.fieldRef)].exists_one(x,
                              x)'
                          description: Where the value comes from.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: must not have both value and valueFrom
                        rule: '!(has(self.value) && has(self.valueFrom))'
                      - message: 'name is reserved: this variable routes credentials or drives the runner'
                        rule: '!self.name.matches(''^((SUBAGENT_|ANTHROPIC_|MCP_AUTH_TOKEN|TMUX|CLAUDE_CODE_USE_).*|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(SIMPLE|SAFE_MODE|OAUTH_TOKEN)|NODE_TLS_REJECT_UNAUTHORIZED|HOME|PATH|BASH_ENV|LD_PRELOAD|LD_AUDIT|(?i:(https?|all|no)_proxy))$'')'
                    maxItems: 100
                    type: array
                    description: Variables for the agent, as in a Pod. Names that route credentials or drive the
                      runner are refused.
                  envFrom:
                    items:
                      properties:
                        prefix:
                          maxLength: 64
                          pattern: ^[A-Za-z0-9_]*$
                          type: string
                          description: Put before each key.
                        secretRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            optional:
                              type: boolean
                              description: Start even if the object is missing.
                          required:
                          - name
                          type: object
                          description: All keys of a Secret. The agent can read the values; status and logs mask
                            them as a best effort.
                        configMapRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            optional:
                              type: boolean
                              description: Start even if the object is missing.
                          required:
                          - name
                          type: object
                          description: All keys of a ConfigMap.
                      type: object
                      x-kubernetes-validations:
                      - message: must have either secretRef or configMapRef
                        rule: has(self.secretRef) != has(self.configMapRef)
                    maxItems: 16
                    type: array
                    description: Whole Secrets or ConfigMaps as variables, as in a Pod. Reserved names among them
                      are ignored.
                  setup:
                    properties:
                      script:
                        description: Run by `bash -eo pipefail` in `/workspace`, after the clone and before the
                          agent. It runs again in each new pod of a moved or resumed run. An empty one turns the
                          profile's off.
                        maxLength: 65536
                        pattern: ^[^\x00]*$
                        type: string
                      cacheKeyFiles:
                        items:
                          maxLength: 1024
                          pattern: ^[^/\x00-\x1f\x7f][^\x00-\x1f\x7f]*$
                          type: string
                          x-kubernetes-validations:
                          - message: must not contain '..'
                            rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                        maxItems: 32
                        type: array
                        description: The files that decide the script's result, as paths or globs. Its cached result
                          is used for as long as they stay the same. By default it is used only for the same commit.
                      timeoutSeconds:
                        maximum: 31536000
                        minimum: 1
                        type: integer
                        description: How long the script may take, on top of `startTimeoutSeconds`. By default 900.
                    required:
                    - script
                    type: object
                    description: Prepares the workspace, as by installing dependencies. By default the profile's.
                  requester:
                    properties:
                      user:
                        maxLength: 320
                        pattern: ^[^\x00-\x1f\x7f]*$
                        type: string
                        description: An email address. It is the git author's, and goes upstream as `x-openwebui-user-email`.
                      name:
                        maxLength: 256
                        pattern: ^[^\x00-\x1f\x7f]*$
                        type: string
                        description: The git author's name.
                      chat:
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f\x7f]*$
                        type: string
                        description: The conversation that asked. Where there is no user, the gateway shows the
                          run only to it.
                    type: object
                    description: Who asked.
                  mcpServers:
                    items:
                      maxLength: 64
                      pattern: ^[A-Za-z0-9_-]{1,64}$
                      type: string
                      x-kubernetes-validations:
                      - message: this server is blocked, because an agent could use it to start more agents
                        rule: '!(self.lowerAscii() in [''docker_ai'', ''docker-ai''])'
                    maxItems: 32
                    type: array
                    description: The MCP servers whose tools the agent gets, by name. It gets no others.
                  pullRequest:
                    properties:
                      title:
                        maxLength: 200
                        minLength: 1
                        pattern: ^[^\x00-\x1f\x7f]*$
                        type: string
                        description: By default the run's description, or the first line of its prompt.
                      base:
                        maxLength: 255
                        pattern: ^[^\x00-\x20\x7f~^:?*\[\\/.-][^\x00-\x20\x7f~^:?*\[\\]*$
                        type: string
                        x-kubernetes-validations:
                        - message: must be a valid git reference name
                          rule: '!self.matches(''[.][.]|//|/[.]|@[{]|([./]|[.]lock)$'')'
                        description: The branch to merge into. By default `workspace.git.ref` if that is a branch,
                          and otherwise the repository's default branch.
                      draft:
                        type: boolean
                        description: Open it as a draft.
                      followUp:
                        type: boolean
                        description: Let a review comment or a failed check continue the conversation, through the
                          gateway's webhook.
                    type: object
                    description: When the agent succeeds, commit and push its work, and open or update one pull
                      request.
                  model:
                    maxLength: 256
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]*$
                    type: string
                    description: The earlier run's model.
                  branch:
                    maxLength: 255
                    type: string
                    description: The default branch name that the conversation's first run was given.
                type: object
                description: What this run took from the one that it resumes, so that it no longer depends on that
                  one.
              resumedBy:
                maxLength: 255
                type: string
                description: The run that continues this one.
              queueOrder:
                minimum: 0
                type: integer
                description: Orders queued runs that were created in the same second.
              waitingSince:
                format: date-time
                type: string
                description: When the start timeout began to count.
              startTime:
                format: date-time
                type: string
                description: When the agent started. The timeout and the deadline count from here.
              completionTime:
                format: date-time
                type: string
                description: When the run ended.
              observedGeneration:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: The generation of the spec that this status reflects.
              conditions:
                description: Started, TimedOut, TakenOver, NeedsInput, MCPServersReady, WorkspaceComplete, Finished,
                  Succeeded, Delivered and Archived.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      maxLength: 64
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word.
                      maxLength: 64
                      type: string
                    message:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
            description: What became of the run.
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - rule: '!has(self.spec.resumeFrom) || self.spec.resumeFrom != self.metadata.name'
          fieldPath: .spec.resumeFrom
          message: must name another run
        - rule: '!has(self.spec.messages) || !has(oldSelf.status) || !has(oldSelf.status.phase) || !(oldSelf.status.phase
            in [''Succeeded'', ''Failed'', ''Cancelled'']) || size(self.spec.messages) == (has(oldSelf.spec.messages)
            ? size(oldSelf.spec.messages) : 0)'
          fieldPath: .spec.messages
          message: 'the run has ended: create another, with resumeFrom and this text as its prompt'
---
apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: subagent-operator
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: operator
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: subagent-operator
      app.kubernetes.io/instance: subagent
      app.kubernetes.io/component: operator
  policyTypes:
  - Ingress
  ingress:
  - ports:
    - port: http
    from:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
        - key: app.kubernetes.io/managed-by
          operator: NotIn
          values:
          - subagent-operator
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: subagent-operator
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: subagent-operator
      app.kubernetes.io/instance: subagent
      app.kubernetes.io/component: operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: subagent-archive
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: subagent-operator
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: operator
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: subagent-archive
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 20Gi
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: subagent-archive
  namespace: agents
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive
rules:
- apiGroups:
  - subagent.dev
  resources:
  - subagentruns
  verbs:
  - get
  - list
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: subagent-archive-access
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive-access
rules:
- apiGroups:
  - ''
  resources:
  - services/proxy
  resourceNames:
  - subagent-archive:http
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: subagent-operator
  namespace: agents
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: operator
rules:
- apiGroups:
  - subagent.dev
  resources:
  - subagentruns
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - subagent.dev
  resources:
  - subagentprofiles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - subagent.dev
  resources:
  - subagentruns/status
  - subagentprofiles/status
  verbs:
  - patch
- apiGroups:
  - subagent.dev
  resources:
  - subagentledgers
  verbs:
  - get
  - list
  - create
  - update
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - pods/exec
  verbs:
  - get
  - create
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - get
  - list
  - create
  - update
  - delete
- apiGroups:
  - ''
  resources:
  - persistentvolumeclaims
  verbs:
  - get
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - list
  - create
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - create
  - update
- apiGroups:
  - ''
  resources:
  - services
  verbs:
  - get
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: subagent-leader-election
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: leader-election
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - subagent-operator
  verbs:
  - get
  - watch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: subagent-viewer
  namespace: agents
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: viewer
rules:
- apiGroups:
  - subagent.dev
  resources:
  - subagentruns
  - subagentprofiles
  - subagentledgers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods/log
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: subagent-user
  namespace: agents
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: user
rules:
- apiGroups:
  - subagent.dev
  resources:
  - subagentruns
  - subagentprofiles
  - subagentledgers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - subagent.dev
  resources:
  - subagentruns
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - pods/exec
  verbs:
  - get
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: subagent-archive
  namespace: agents
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: subagent-archive
subjects:
- kind: ServiceAccount
  name: subagent-archive
  namespace: subagent-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: subagent-archive-access
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive-access
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: subagent-archive-access
subjects:
- kind: ServiceAccount
  name: subagent-operator
  namespace: subagent-system
- kind: ServiceAccount
  name: subagent-gateway
  namespace: subagent-system
- kind: ServiceAccount
  name: subagent-dashboard
  namespace: subagent-system
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:authenticated
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: subagent-operator
  namespace: agents
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: subagent-operator
subjects:
- kind: ServiceAccount
  name: subagent-operator
  namespace: subagent-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: subagent-leader-election
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: subagent-leader-election
subjects:
- kind: ServiceAccount
  name: subagent-operator
  namespace: subagent-system
---
apiVersion: v1
kind: Service
metadata:
  name: subagent-archive
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/component: archive
  ports:
  - name: http
    port: 8080
    targetPort: http
---
apiVersion: v1
kind: Service
metadata:
  name: subagent-operator
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: operator
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/component: operator
  ports:
  - name: http
    port: 8080
    targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: subagent-archive
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: archive
spec:
  replicas: 1
  revisionHistoryLimit: 3
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: subagent-operator
      app.kubernetes.io/instance: subagent
      app.kubernetes.io/component: archive
  template:
    metadata:
      labels:
        app.kubernetes.io/component: archive
        app.kubernetes.io/instance: subagent
        app.kubernetes.io/name: subagent-operator
    spec:
      serviceAccountName: subagent-archive
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: subagent-operator
            app.kubernetes.io/instance: subagent
            app.kubernetes.io/component: archive
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: subagent-operator
            app.kubernetes.io/instance: subagent
            app.kubernetes.io/component: archive
      containers:
      - name: archive
        image: localhost/subagent-operator:0.2.0
        imagePullPolicy: IfNotPresent
        args:
        - archive
        - '--host=::'
        - --port=8080
        - --namespace=agents
        - --log-json
        - --max-run-size=2Gi
        - --max-run-files=250000
        - --cache-max-size=4Gi
        - --cache-max-age-days=7
        - --sweep-seconds=120
        - --directory=/var/lib/subagent/records
        env:
        - name: MALLOC_ARENA_MAX
          value: '2'
        ports:
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 300
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 5
          timeoutSeconds: 5
        lifecycle:
          preStop:
            sleep:
              seconds: 30
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 192Mi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: tmp
          mountPath: /tmp
        - name: data
          mountPath: /var/lib/subagent
      volumes:
      - name: tmp
        emptyDir:
          sizeLimit: 2Gi
      - name: data
        persistentVolumeClaim:
          claimName: subagent-archive
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: subagent-operator
  namespace: subagent-system
  labels:
    app.kubernetes.io/name: subagent-operator
    app.kubernetes.io/instance: subagent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  revisionHistoryLimit: 3
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: subagent-operator
      app.kubernetes.io/instance: subagent
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: subagent
        app.kubernetes.io/name: subagent-operator
    spec:
      serviceAccountName: subagent-operator
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: subagent-operator
            app.kubernetes.io/instance: subagent
            app.kubernetes.io/component: operator
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: subagent-operator
            app.kubernetes.io/instance: subagent
            app.kubernetes.io/component: operator
      containers:
      - name: operator
        image: localhost/subagent-operator:0.2.0
        imagePullPolicy: IfNotPresent
        args:
        - operator
        - '--host=::'
        - --port=8080
        - --namespace=agents
        - --archive=subagent-system/subagent-archive
        - --squid-image=localhost/subagent-squid:0.2.0
        - --lease-namespace=subagent-system
        - --lease-name=subagent-operator
        - --log-format=json
        - --log-level=info
        - --resync-seconds=120
        env:
        - name: SUB_AGENT_TIMEOUT
          value: '3600'
        - name: MALLOC_MMAP_THRESHOLD_
          value: '196608'
        ports:
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 300
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 256Mi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: tmp
        emptyDir:
          sizeLimit: 256Mi
