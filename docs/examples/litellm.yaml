# Offers the gateway's tools through a LiteLLM proxy. Merge it into LiteLLM's config.yaml.
mcp_servers:
  subagent:
    url: http://subagent-gateway.subagent-system.svc:8080/mcp
    transport: http
    auth_type: bearer_token
    auth_value: os.environ/SUBAGENT_MCP_TOKEN
    timeout: 3660  # a little over the longest wait; by default LiteLLM ends a call after 60 s
    # LiteLLM drops every header that is not listed.
    extra_headers:
      - x-subagent-run  # marks calls from sandboxes; without it, an agent can start more agents
      - x-user-email
      - x-user-name
      - x-chat-id
      - x-openwebui-user-email
      - x-openwebui-user-name
      - x-openwebui-chat-id
      - x-openwebui-mcp-servers  # x-mcp-servers is LiteLLM's own filter
