resources:
  influx:
    type: proxmox:InfluxDbMetricServer
    properties:
      name: influx
      server: influx.example.com
      port: 8086
      protocol: https
      bucket: proxmox
      token: change-this-password
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/metrics/server/influx
stored: { type: influxdb, influxdbproto: https, bucket: proxmox, token: null }
writeOnly: [token]
someInputs: true
changes:
  - set: { organization: lab, pathPrefix: /influx, verifyCertificate: false, maxBodySize: 1000, mtu: 1400, timeout: 5, enabled: false }
    stored: { organization: lab, api-path-prefix: /influx, verify-certificate: 0, max-body-size: 1000, mtu: 1400, timeout: 5, disable: 1 }
  - { set: { server: 192.0.2.9, port: 8087 }, stored: { server: 192.0.2.9, port: 8087 } }
  - { set: { name: metrics }, replaces: true, path: /cluster/metrics/server/metrics, stored: { bucket: proxmox } }
