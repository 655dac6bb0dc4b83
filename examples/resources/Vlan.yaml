resources:
  migration:
    type: proxmox:Vlan
    properties:
      node: pve1
      name: eno4.40
      ipv4: 198.51.100.11/24
      comment: Migration traffic
---
testedOn: recordings
importId: pve1/eno4.40
privilege: Sys.Modify
path: /nodes/pve1/network/eno4.40
stored: { type: vlan, cidr: 198.51.100.11/24, comments: Migration traffic }
someInputs: true
changes:
  - { set: { comment: Backups }, stored: { comments: Backups } }
  - { set: { ipv4: 198.51.100.12/24 }, stored: { cidr: 198.51.100.12/24 } }
  - { set: { mtu: 1400 }, stored: { mtu: 1400 } }
  - { set: { name: vlan50, parent: eno4 }, replaces: true, path: /nodes/pve1/network/vlan50, stored: { vlan-raw-device: eno4 } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/network/eno4.40, stored: { type: vlan } }
