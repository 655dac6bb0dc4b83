resources:
  primary:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 221
      disks:
        scsi0: { storage: ceph, size: 8G }
      ha: { state: started }
  replica:
    type: proxmox:VirtualMachine
    properties:
      node: pve2
      vmId: 222
      disks:
        scsi0: { storage: ceph, size: 8G }
      ha: { state: started }
  databases:
    type: proxmox:HaRule
    properties:
      name: databases
      vmIds: ["${primary.vmId}", "${replica.vmId}"]
      nodes: { pve1: 1, pve2: 1 }
      strict: true
      comment: The nodes with fast disks
---
testedOn: daemons
only: "9.1"
privilege: Sys.Console
path: /cluster/ha/rules/databases
stored: { type: node-affinity, resources: "vm:221,vm:222", nodes: "pve1:1,pve2:1", strict: 1, comment: The nodes with fast disks }
needs: [nodes]
changes:
  - { set: { comment: &text 'a: b; c=d&e "f"' }, stored: { comment: *text } }
  - { set: { vmIds: [221] }, stored: { resources: "vm:221" } }
  - { set: { nodes: { pve2: null, pve3: 5 } }, stored: { nodes: "pve1:1,pve3:5" } }
  - { set: { strict: false }, stored: { strict: 0 } }
  - { set: { enabled: false }, stored: { disable: 1 } }
  - { set: { nodes: null, strict: null, affinity: apart }, replaces: true, stored: { type: resource-affinity, affinity: negative } }
  - { set: { name: fast }, replaces: true, path: /cluster/ha/rules/fast, stored: { strict: 1 } }
