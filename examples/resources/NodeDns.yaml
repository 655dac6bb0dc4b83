resources:
  pve1-dns:
    type: proxmox:NodeDns
    properties:
      node: pve1
      searchDomain: example.com
      servers: [192.0.2.53, 192.0.2.54]
---
testedOn: daemons
privilege: Sys.Modify
path: /nodes/pve1/dns
stored: { search: example.com, dns1: 192.0.2.53, dns2: 192.0.2.54 }
adopts: true
destroyTrimmed: kept
permanent: true
changes:
  - { set: { servers: ["2001:db8::53"] }, stored: { search: example.com, dns1: "2001:db8::53", dns2: null } }
  - { set: { searchDomain: example.org }, stored: { search: example.org, dns2: 192.0.2.54 } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/dns, stored: { search: example.com } }
