resources:
  officeShare:
    type: proxmox:CifsStorage
    properties:
      name: office
      server: files.example.com
      share: pve
      username: proxmox
      password: change-this-password
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/office
stored: { type: cifs, server: files.example.com, share: pve, username: proxmox, password: null }
someInputs: true
needs: [username]
writeOnly: [password]
changes:
  - { set: { domain: OFFICE }, stored: { domain: OFFICE } }
