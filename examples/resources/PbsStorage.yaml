resources:
  pbs:
    type: proxmox:PbsStorage
    properties:
      name: pbs
      server: pbs.example.com
      datastore: main
      username: backup@pbs!pve
      password: change-this-password
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/pbs
stored: { type: pbs, server: pbs.example.com, datastore: main, username: backup@pbs!pve, password: null }
someInputs: true
needs: [password]
writeOnly: [password]
changes:
  - { set: { namespace: production }, stored: { namespace: production } }
