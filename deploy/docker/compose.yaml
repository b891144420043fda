name: org-agent

services:
  kernel:
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    restart: unless-stopped
    # A routine keeps to the host that first ran it, so the name must outlive the container.
    hostname: org-agent
    init: true
    ports:
      - 127.0.0.1:7411:7411
    env_file:
      - path: .env
        required: false
    volumes:
      - home:/var/lib/org-agent
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    mem_limit: 2g
    pids_limit: 2048

  # Started only with --profile ollama. No port is published: the kernel alone calls it.
  ollama:
    profiles:
      - ollama
    image: ollama/ollama
    restart: unless-stopped
    volumes:
      - models:/root/.ollama
    security_opt:
      - no-new-privileges:true

volumes:
  home:
  models:
