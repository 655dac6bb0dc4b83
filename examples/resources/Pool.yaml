resources:
  sandbox:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 210
      disks:
        scsi0: { storage: ceph, size: 8G }
  development:
    type: proxmox:Pool
    properties:
      name: development
      comment: Guests that developers may break
      vmIds: ["${sandbox.vmId}"]
      storages: [ceph]
---
testedOn: daemons
privilege: Pool.Allocate
path: /pools/development
stored: { comment: Guests that developers may break, members: [{ vmid: 210 }, { storage: ceph }] }
destroyTrimmed: refused
changes:
  - { set: { comment: &text 'a: b; c=d&é "%20"' }, stored: { comment: *text } }
  - { set: { vmIds: [] }, stored: { members: [{ storage: ceph }] } }
  - { set: { storages: [] }, stored: { members: [{ vmid: 210 }] } }
  - { set: { name: staging }, replaces: true, path: /pools/staging, stored: { members: [{ vmid: 210 }] } }
