resources:
  overlayZone:
    type: proxmox:SdnVxlanZone
    properties:
      name: overlay
      peers: [192.0.2.11, 192.0.2.12, 192.0.2.13]
---
testedOn: recordings
privilege: SDN.Allocate
path: /cluster/sdn/zones/overlay
stored: { type: vxlan, peers: "192.0.2.11,192.0.2.12,192.0.2.13", mtu: null, nodes: null }
needs: [peers]
someInputs: true
changes:
  - { set: { port: 4790 }, stored: { vxlan-port: 4790 } }
