resources:
  tank:
    type: proxmox:ZfsStorage
    properties:
      name: tank
      pool: tank/guests
      sparse: true
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/tank
stored: { type: zfspool, pool: tank/guests, sparse: 1 }
someInputs: true
changes:
  - { set: { blockSize: 64K }, stored: { blocksize: 64k } }
