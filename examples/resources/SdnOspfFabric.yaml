resources:
  ring:
    type: proxmox:SdnOspfFabric
    properties:
      name: backbone
      area: 0.0.0.0
      ipv4Prefix: 10.20.0.0/24
---
testedOn: simulator
only: "9.1"
privilege: SDN.Allocate
path: /cluster/sdn/fabrics/fabric/backbone
stored: { protocol: ospf, area: 0.0.0.0, ip_prefix: 10.20.0.0/24 }
changes:
  - set: { area: "7", ipv4Prefix: 10.20.0.0/23, applyStagedChanges: true, breakLock: true }
    stored: { area: 7, ip_prefix: 10.20.0.0/23 }
  - { set: { name: other }, replaces: true, path: /cluster/sdn/fabrics/fabric/other, stored: { area: 0.0.0.0 } }
