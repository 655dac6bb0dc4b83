resources:
  nas-entry:
    type: proxmox:NodeHostsEntry
    properties:
      node: pve1
      address: 192.0.2.20
      names: [nas.example.com, nas]
---
testedOn: daemons
privilege: Sys.Modify
path: /nodes/pve1/hosts
stored: { data: "127.0.0.1 localhost.localdomain localhost\n127.0.0.1 pve1.lab.example pve1\n192.0.2.20 nas.example.com nas" }
changes:
  - set: { names: [files] }
    stored: { data: "127.0.0.1 localhost.localdomain localhost\n127.0.0.1 pve1.lab.example pve1\n192.0.2.20 files" }
  - set: { node: pve2, address: "2001:DB8::20" }
    replaces: true
    path: /nodes/pve2/hosts
    stored: { data: "127.0.0.1 localhost.localdomain localhost\n127.0.0.2 pve2.lab.example pve2\n2001:db8::20 nas.example.com nas" }
