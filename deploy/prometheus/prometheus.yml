# Scrapes each replica itself, never the load balancer. See docs/operate/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: drover
    authorization:
      # Holds the value of DROVER_METRICS_TOKEN.
      credentials_file: metrics-token
    static_configs:
      - targets: ['127.0.0.1:9280']
