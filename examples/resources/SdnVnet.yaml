resources:
  officeZone:
    type: proxmox:SdnVlanZone
    properties:
      name: office
      bridge: vmbr0
  printers:
    type: proxmox:SdnVnet
    properties:
      name: printers
      zone: ${officeZone.name}
      tag: 30
      alias: Printers (2nd floor)
---
testedOn: daemons
privilege: SDN.Allocate
path: /cluster/sdn/vnets/printers
stored: { zone: office, tag: 30, alias: Printers (2nd floor) }
needs: [tag]
changes:
  - { set: { tag: 31, alias: "a: b; c=d, e" }, stored: { tag: 31, alias: "a: b; c=d, e" } }
  - { set: { vlanAware: true, isolatePorts: true, applyStagedChanges: true, breakLock: true }, stored: { vlanaware: 1, isolate-ports: 1 } }
  - { set: { zone: far-away }, refused: 2 to 8 letters }
  - { set: { name: scanners }, replaces: true, path: /cluster/sdn/vnets/scanners, stored: { tag: 30 } }
