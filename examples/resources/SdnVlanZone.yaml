resources:
  officeZone:
    type: proxmox:SdnVlanZone
    properties:
      name: office
      bridge: vmbr0
---
testedOn: recordings
privilege: SDN.Allocate
path: /cluster/sdn/zones/office
stored: { type: vlan, bridge: vmbr0 }
someInputs: true
changes:
  - { set: { macLearning: false }, stored: { bridge-disable-mac-learning: 1 } }
