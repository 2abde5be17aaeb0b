# The alerts and the dashboard take one job, whose name begins with memvigil, for one deployment.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: memvigil
    static_configs:
      # With the roles apart, list every process. A detector or a reconciler serves only with --listen.
      - targets: ["127.0.0.1:7411"]
    # With tls in memvigil.yaml, and the last two under mutual TLS:
    # scheme: https
    # tls_config:
    #   ca_file: ca.pem
    #   cert_file: prometheus.pem
    #   key_file: prometheus.key
