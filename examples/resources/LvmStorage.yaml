resources:
  thick:
    type: proxmox:LvmStorage
    properties:
      name: thick
      volumeGroup: guests
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/thick
stored: { type: lvm, vgname: guests }
someInputs: true
changes:
  - { set: { wipeRemovedVolumes: true }, stored: { saferemove: 1 } }
