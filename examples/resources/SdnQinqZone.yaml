resources:
  customerZone:
    type: proxmox:SdnQinqZone
    properties:
      name: customer
      bridge: vmbr0
      serviceVlan: 100
---
testedOn: recordings
privilege: SDN.Allocate
path: /cluster/sdn/zones/customer
stored: { type: qinq, bridge: vmbr0, tag: 100 }
someInputs: true
changes:
  - { set: { serviceVlanProtocol: 802.1ad }, stored: { vlan-protocol: 802.1ad } }
