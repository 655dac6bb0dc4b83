resources:
  ssd:
    type: proxmox:RbdStorage
    properties:
      name: ssd
      pool: ssd
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/ssd
stored: { type: rbd, pool: ssd }
someInputs: true
needs: [pool]
changes:
  - { set: { krbd: true }, stored: { krbd: 1 } }
