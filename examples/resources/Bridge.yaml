resources:
  lan:
    type: proxmox:Bridge
    properties:
      node: pve1
      name: vmbr1
      ports: [eno2]
      vlanAware: true
      vlanIds: ["10", "20-30"]
      comment: LAN
---
testedOn: daemons
importId: pve1/vmbr1
privilege: Sys.Modify
refreshNeeds: Sys.Audit
path: /nodes/pve1/network/vmbr1
stored: { type: bridge, bridge_ports: eno2, bridge_vlan_aware: 1, bridge_vids: 10 20-30, comments: LAN, active: 1 }
needs: [vlanAware]
someInputs: true
changes:
  - { set: { comment: Office }, stored: { comments: Office } }
  - { set: { ports: [eno3] }, stored: { bridge_ports: eno3 } }
  - { set: { vlanIds: ["40"] }, stored: { bridge_vids: "40" } }
  - { set: { vlanAware: false, vlanIds: null }, stored: { bridge_vlan_aware: null } }
  - { set: { ipv4: 198.51.100.1/24, ipv6: "fd00::1/64" }, stored: { cidr: 198.51.100.1/24, cidr6: "fd00::1/64" } }
  - { set: { mtu: 1400 }, stored: { mtu: 1400 } }
  - { set: { autostart: false }, stored: { autostart: null } }
  - { set: { name: vmbr2 }, replaces: true, path: /nodes/pve1/network/vmbr2, stored: { bridge_ports: eno2 } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/network/vmbr1, stored: { bridge_ports: eno2 } }
