resources:
  uplinkBgp:
    type: proxmox:SdnBgpController
    properties:
      name: bgppve1
      node: pve1
      asn: 65000
      peers: [192.0.2.1]
      ebgp: true
---
testedOn: recordings
privilege: SDN.Allocate
path: /cluster/sdn/controllers/bgppve1
stored: { type: bgp, node: pve1, asn: 65000, peers: 192.0.2.1, ebgp: 1 }
changes:
  - set: { ebgpMultihop: 2, multipathRelax: true, loopback: dummy0, applyStagedChanges: true, breakLock: true }
    stored: { ebgp-multihop: 2, bgp-multipath-as-path-relax: 1, loopback: dummy0 }
  - set: { name: other, node: pve2, asn: 65002, peers: ["2001:db8::1"], ebgp: false }
    replaces: true
    path: /cluster/sdn/controllers/other
    stored: { node: pve2, asn: 65002, peers: "2001:db8::1", ebgp: null }
