resources:
  ring:
    type: proxmox:SdnOspfFabric
    properties:
      name: backbone
      area: 0.0.0.0
      ipv4Prefix: 10.20.0.0/24
  backbonePve1:
    type: proxmox:SdnOspfFabricNode
    properties:
      fabric: ${ring.name}
      node: pve1
      ipv4: 10.20.0.1
      interfaces: [{ name: ens3 }]
---
testedOn: simulator
only: "9.1"
privilege: SDN.Allocate
path: /cluster/sdn/fabrics/node/backbone/pve1
stored: { ip: 10.20.0.1, interfaces: [name=ens3] }
changes:
  - set: { ipv4: 10.20.0.9, interfaces: [{ name: ens3, ipv4: 10.21.0.0/31 }], applyStagedChanges: true, breakLock: true }
    stored: { ip: 10.20.0.9, interfaces: ["name=ens3,ip=10.21.0.0/31"] }
  - { set: { fabric: a_b, node: a_b }, refused: is not }
