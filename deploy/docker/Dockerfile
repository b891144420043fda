FROM debian:12-slim

RUN --mount=type=bind,target=/source \
    PIP_NO_CACHE_DIR=1 /source/deploy/install.sh system && rm -rf /var/lib/apt/lists/*

USER org-agent
ENV ORG_AGENT_HOME=/var/lib/org-agent XDG_CACHE_HOME=/var/lib/org-agent/cache
VOLUME /var/lib/org-agent
EXPOSE 7411

# Every address of the container. Publish the port on the host's loopback only.
CMD ["org-agent", "serve", "--listen", "0.0.0.0:7411"]
