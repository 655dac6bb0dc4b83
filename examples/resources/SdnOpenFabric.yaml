resources:
  mesh:
    type: proxmox:SdnOpenFabric
    properties:
      name: mesh
      ipv4Prefix: 10.10.0.0/24
---
testedOn: simulator
only: "9.1"
privilege: SDN.Allocate
path: /cluster/sdn/fabrics/fabric/mesh
stored: { protocol: openfabric, ip_prefix: 10.10.0.0/24 }
needs: [ipv4Prefix]
changes:
  - { set: { ipv4Prefix: 10.10.0.0/23 }, stored: { ip_prefix: 10.10.0.0/23 } }
  - set: { helloIntervalSeconds: 1, csnpIntervalSeconds: 2, applyStagedChanges: true, breakLock: true }
    stored: { hello_interval: 1, csnp_interval: 2 }
  - set: { name: other, ipv6Prefix: "fd00:10::/64" }
    replaces: true
    path: /cluster/sdn/fabrics/fabric/other
    stored: { ip6_prefix: "fd00:10::/64" }
