resources:
  nvme:
    type: proxmox:LvmThinStorage
    properties:
      name: nvme
      volumeGroup: nvme
      thinPool: data
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/nvme
stored: { type: lvmthin, vgname: nvme, thinpool: data }
someInputs: true
changes:
  - { set: { enabled: false }, stored: { disable: 1 } }
