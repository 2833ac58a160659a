# The real LiteLLM proxy from PyPI, for `make test-litellm` only. Build from the repository's root.
ARG BASE=debian:bookworm-slim

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:/usr/sbin:/usr/bin:/sbin:/bin
ARG PIP_INDEX_URL
COPY requirements/litellm.txt /requirements.txt
# The optional secret holds the certificate authorities of a network that inspects TLS.
RUN --mount=type=secret,id=ca-bundle \
    if [ -s /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle; fi; \
    pip install --no-cache-dir --require-hashes -r /requirements.txt
# Otherwise it downloads its price list at every start.
ENV LITELLM_LOCAL_MODEL_COST_MAP=True HOME=/tmp
USER 65532:65532
ENTRYPOINT ["litellm"]
