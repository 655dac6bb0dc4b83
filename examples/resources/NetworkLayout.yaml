resources:
  # A bond, a bridge on it and an address in a VLAN of that bridge, with one reload.
  backbone:
    type: proxmox:NetworkLayout
    properties:
      node: pve3
      bonds:
        bond0: { ports: [eno2, eno3], mode: active-backup }
      bridges:
        vmbr1: { ports: [bond0], vlanAware: true }
      vlans:
        vmbr1.10: { ipv4: 203.0.113.13/24 }
---
testedOn: recordings
importId: pve3/bond0,vmbr1,vmbr1.10
privilege: Sys.Modify
refreshNeeds: Sys.Audit
path: /nodes/pve3/network
stored:
  - { iface: bond0, slaves: eno2 eno3, bond_mode: active-backup }
  - { iface: vmbr1, bridge_ports: bond0, bridge_vlan_aware: 1 }
  - { iface: vmbr1.10, cidr: 203.0.113.13/24 }
needs: [bonds, bridges]
someInputs: true
adopts: true
destroyTrimmed: kept
changes:
  - { set: { bridges: { vmbr1: { comment: Guests } } }, stored: { iface: vmbr1, comments: Guests } }
  - { set: { bonds: { bond0: { mode: 802.3ad } } }, stored: { iface: bond0, bond_mode: 802.3ad } }
  - { set: { vlans: { vmbr1.10: { ipv4: 203.0.113.14/24 } } }, stored: { iface: vmbr1.10, cidr: 203.0.113.14/24 } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/network, stored: { iface: vmbr1, bridge_ports: bond0 } }
