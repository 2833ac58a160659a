# The sandbox: Claude Code and the few programs that the runner needs. The operator delivers the runner.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS claude
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates npm
ARG NPM_CONFIG_REGISTRY
ARG CLAUDE_CODE_VERSION=2.1.358
# `npm view @anthropic-ai/claude-code-linux-x64@VERSION dist.integrity`, and the same for -arm64.
ARG CLAUDE_CODE_INTEGRITY_X64=sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==
ARG CLAUDE_CODE_INTEGRITY_ARM64=sha512-Ygp6cwBQruDgABJMGuNqU9vzBke06TY2XnS6TWr+7LgQfiKSBwqrrTFmKCICdVQRZIw1+Z8OToxAMqvUq+caEg==
WORKDIR /download
# The optional secret holds the certificate authorities of a network that inspects TLS.
RUN --mount=type=secret,id=ca-bundle set -eu; \
    if [ -s /run/secrets/ca-bundle ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca-bundle; fi; \
    case "$(dpkg --print-architecture)" in \
      amd64) platform=x64 expected="$CLAUDE_CODE_INTEGRITY_X64" ;; \
      arm64) platform=arm64 expected="$CLAUDE_CODE_INTEGRITY_ARM64" ;; \
      *) echo "Claude Code is built for amd64 and arm64 only" >&2; exit 1 ;; \
    esac; \
    archive="$(npm pack --silent "@anthropic-ai/claude-code-linux-$platform@$CLAUDE_CODE_VERSION")"; \
    actual="sha512-$(openssl dgst -sha512 -binary "$archive" | base64 -w0)"; \
    if [ "$actual" != "$expected" ]; then echo "$archive is $actual, not $expected" >&2; exit 1; fi; \
    tar -xzf "$archive" --no-same-owner --strip-components=1; \
    chmod 755 claude; \
    rm -r "$archive" /root/.npm

FROM ${BASE}
# The root file system is read-only in a pod, so Python could not cache its bytecode later.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bash ca-certificates curl git procps python3 tmux \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && python3 -m compileall -q "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && groupadd --gid 1000 agent \
    && useradd --uid 1000 --gid 1000 --no-create-home --shell /bin/bash agent \
    && install -d -o agent -g agent /home/agent /home/assistant /workspace
COPY --from=claude /download/claude /usr/local/bin/claude
ENV HOME=/home/agent LANG=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 1000:1000
WORKDIR /workspace
CMD ["bash"]
