resources:
  front:
    type: proxmox:HaGroup
    properties:
      name: front
      nodes: { pve1: 2, pve2: 1 }
      strict: true
      comment: The nodes with a public uplink
---
testedOn: simulator
only: "8.4"
privilege: Sys.Console
path: /cluster/ha/groups/front
stored: { nodes: "pve1:2,pve2:1", restricted: 1, comment: The nodes with a public uplink }
changes:
  - { set: { comment: &text 'a: b; c=d&e "f"' }, stored: { comment: *text } }
  - { set: { nodes: { pve2: null, pve3: 5 } }, stored: { nodes: "pve1:2,pve3:5" } }
  - { set: { strict: false }, stored: { restricted: 0 } }
  - { set: { failback: false }, stored: { nofailback: 1 } }
  - { set: { name: back }, replaces: true, path: /cluster/ha/groups/back, stored: { restricted: 1 } }
