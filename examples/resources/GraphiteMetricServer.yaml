resources:
  graphite:
    type: proxmox:GraphiteMetricServer
    properties:
      name: graphite
      server: graphite.example.com
      port: 2003
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/metrics/server/graphite
stored: { type: graphite, port: 2003 }
someInputs: true
changes:
  - { set: { protocol: tcp, path: pve.lab, mtu: 1400, timeout: 5 }, stored: { proto: tcp, path: pve.lab, mtu: 1400, timeout: 5 } }
