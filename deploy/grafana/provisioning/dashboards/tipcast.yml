apiVersion: 1
providers:
  - name: tipcast
    type: file
    options:
      path: /etc/grafana/dashboards
