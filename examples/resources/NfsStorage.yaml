resources:
  nas:
    type: proxmox:NfsStorage
    properties:
      name: nas
      server: nas.example.com
      export: /export/pve
      mountOptions: [vers=4.2]
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/nas
stored: { type: nfs, server: nas.example.com, export: /export/pve, options: vers=4.2 }
someInputs: true
changes:
  - { set: { mountOptions: [vers=3, soft] }, stored: { options: "vers=3,soft" } }
