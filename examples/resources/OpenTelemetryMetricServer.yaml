resources:
  otel:
    type: proxmox:OpenTelemetryMetricServer
    properties:
      name: otel
      server: otel.example.com
      port: 4318
      resourceAttributes: { site: lab }
---
testedOn: recordings
only: "9.1"
privilege: Sys.Modify
path: /cluster/metrics/server/otel
stored: { type: opentelemetry, otel-resource-attributes: eyJzaXRlIjoibGFiIn0= }
someInputs: true
changes:
  - set: { headers: { A: b }, protocol: http, path: /m, compression: none, verifyCertificate: false, maxBodySize: 2048, timeout: 9 }
    stored: { otel-headers: eyJBIjoiYiJ9, otel-protocol: http, otel-path: /m, otel-compression: none, otel-verify-ssl: 0, otel-timeout: 9 }
