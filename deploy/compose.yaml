# Put metrics.toml in deploy/config/. docs/how-to/deploy.md has the commands.
name: hushtally

x-hushtally: &hushtally
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { nofile: 8192, core: 0 }
  # Stopping the collector drains its spool.
  stop_grace_period: 5m
  # A folder, since a file that is mounted alone keeps its old text when an editor replaces it.
  volumes: ["./config:/etc/hushtally:ro", "data:/var/lib/hushtally"]

services:
  collector:
    <<: *hushtally
    command: [serve]
    restart: unless-stopped
    ports: ["127.0.0.1:8750:8750"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8750/health", timeout=5)

  run:
    <<: *hushtally
    command: [run]
    profiles: [jobs]

  prune:
    <<: *hushtally
    command: [prune, --keep-days, "90", --compact]
    profiles: [jobs]

  # For another party to run, on its own machine.
  shuffler:
    <<: *hushtally
    command: [shuffle]
    profiles: [shuffler]
    restart: unless-stopped
    # Not on IPv6, where Docker's proxy would give all senders one address, and so one limit.
    ports: ["0.0.0.0:443:8751"]
    environment:
      HUSHTALLY_FORWARD: ${HUSHTALLY_FORWARD:-https://telemetry.example.org}
      HUSHTALLY_TLS_CERT: /etc/hushtally/shuffler.crt
      HUSHTALLY_TLS_KEY: /etc/hushtally/shuffler.key
    volumes: ["./config:/etc/hushtally:ro", "held:/var/lib/hushtally"]

volumes:
  data:
  held:
