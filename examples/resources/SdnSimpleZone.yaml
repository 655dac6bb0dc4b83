resources:
  labZone:
    type: proxmox:SdnSimpleZone
    properties:
      name: lab
      ipam: pve
      dhcp: true
---
testedOn: daemons
privilege: SDN.Allocate
path: /cluster/sdn/zones/lab
stored: { type: simple, ipam: pve, dhcp: dnsmasq }
needs: [ipam]
someInputs: true
changes:
  - { set: { mtu: 1400, nodes: [pve2, pve1] }, stored: { mtu: 1400, nodes: "pve1,pve2" } }
  - { set: { dhcp: false }, stored: { dhcp: null } }
  - { set: { name: test }, replaces: true, path: /cluster/sdn/zones/test, stored: { dhcp: dnsmasq } }
