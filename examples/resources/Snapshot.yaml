resources:
  payroll:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 240
      disks:
        scsi0: { storage: ceph, size: 8G }
  beforeUpgrade:
    type: proxmox:Snapshot
    properties:
      vmId: ${payroll.vmId}
      name: before-upgrade
      description: The last release, with its data
---
testedOn: daemons
importId: 240/before-upgrade
privilege: VM.Snapshot
path: /nodes/pve1/qemu/240/snapshot
stored: { name: before-upgrade, description: "The last release, with its data", vmstate: 0 }
changes:
  - { set: { description: "Zürich: 100%" }, stored: { name: before-upgrade, description: "Zürich: 100%" } }
  - { set: { name: before-migration }, replaces: true, stored: { name: before-migration } }
  - { set: { includeMemory: true }, refused: cannot be changed }
  - { set: { vmId: 9000 }, refused: template }
