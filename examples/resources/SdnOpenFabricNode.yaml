resources:
  mesh:
    type: proxmox:SdnOpenFabric
    properties:
      name: mesh
      ipv4Prefix: 10.10.0.0/24
  meshPve1:
    type: proxmox:SdnOpenFabricNode
    properties:
      fabric: ${mesh.name}
      node: pve1
      ipv4: 10.10.0.1
      interfaces: [{ name: ens1 }, { name: ens2 }]
---
testedOn: simulator
only: "9.1"
privilege: SDN.Allocate
path: /cluster/sdn/fabrics/node/mesh/pve1
stored: { ip: 10.10.0.1, interfaces: [name=ens1, name=ens2] }
needs: [ipv4]
changes:
  - set:
      ipv4: 10.10.0.9
      interfaces: [{ name: ens1, ipv4: 10.11.0.0/31, ipv6: "fd00:11::/127", helloMultiplier: 3 }]
      applyStagedChanges: true
      breakLock: true
    stored: { ip: 10.10.0.9, interfaces: ["name=ens1,ip=10.11.0.0/31,ip6=fd00:11::/127,hello_multiplier=3"] }
  - { set: { fabric: a_b, ipv6: 10.10.0.1 }, refused: is not }
  - { set: { node: pve2 }, replaces: true, path: /cluster/sdn/fabrics/node/mesh/pve2, stored: { ip: 10.10.0.1 } }
