global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tipcast-worker
    authorization: { credentials_file: /run/secrets/token }
    # One address for each worker, however many `--scale` starts.
    dns_sd_configs:
      - { names: [worker], type: A, port: 9108, refresh_interval: 15s }

  - job_name: tipcast-service
    authorization: { credentials_file: /run/secrets/token }
    static_configs:
      - targets: ["service:8000"]
