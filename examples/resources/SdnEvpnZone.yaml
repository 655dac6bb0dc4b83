resources:
  evpn:
    type: proxmox:SdnEvpnController
    properties:
      name: evpn
      asn: 65000
      peers: [192.0.2.11, 192.0.2.12, 192.0.2.13]
  routedZone:
    type: proxmox:SdnEvpnZone
    properties:
      name: routed
      controller: ${evpn.name}
      vrfVni: 10000
      exitNodes: [pve1, pve2]
---
testedOn: recordings
privilege: SDN.Allocate
path: /cluster/sdn/zones/routed
stored: { type: evpn, controller: evpn, vrf-vxlan: 10000, exitnodes: "pve1,pve2" }
someInputs: true
changes:
  - set:
      primaryExitNode: pve1
      exitNodeLocalRouting: true
      advertiseSubnets: true
      arpNdSuppression: false
      macLearning: false
      importRouteTargets: ["65001:1", "65001:2"]
      port: 4790
    stored:
      exitnodes-primary: pve1
      exitnodes-local-routing: 1
      advertise-subnets: 1
      disable-arp-nd-suppression: 1
      bridge-disable-mac-learning: 1
      rt-import: "65001:1,65001:2"
      vxlan-port: 4790
  - { set: { name: other }, replaces: true, path: /cluster/sdn/zones/other, stored: { vrf-vxlan: 10000 } }
