resources:
  evpn:
    type: proxmox:SdnEvpnController
    properties:
      name: evpn
      asn: 65000
      peers: [192.0.2.11, 192.0.2.12, 192.0.2.13]
---
testedOn: recordings
privilege: SDN.Allocate
path: /cluster/sdn/controllers/evpn
stored: { type: evpn, asn: 65000, peers: "192.0.2.11,192.0.2.12,192.0.2.13" }
needs: [peers]
changes:
  - { set: { asn: 4200000000, peers: [192.0.2.21] }, stored: { asn: 4200000000, peers: 192.0.2.21 } }
  - { set: { fabric: mesh }, refused: not both }
  - set: { name: other, applyStagedChanges: true, breakLock: true }
    replaces: true
    path: /cluster/sdn/controllers/other
    stored: { asn: 65000 }
