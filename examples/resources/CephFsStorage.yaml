resources:
  cephfs:
    type: proxmox:CephFsStorage
    properties:
      name: cephfs
      contentTypes: [vztmpl, backup]
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/cephfs
stored: { type: cephfs, content: "vztmpl,backup" }
someInputs: true
changes:
  - { set: { fuse: true }, stored: { fuse: 1 } }
