resources:
  backups:
    type: proxmox:DirectoryStorage
    properties:
      name: backups
      path: /srv/backups
      contentTypes: [backup]
      retention: { keepLast: 3, keepWeekly: 4 }
---
testedOn: daemons
privilege: Datastore.Allocate
path: /storage/backups
stored: { type: dir, path: /srv/backups, content: backup, prune-backups: "keep-last=3,keep-weekly=4" }
someInputs: true
changes:
  - { set: { retention: { keepLast: 5 } }, stored: { prune-backups: keep-last=5 } }
  - { set: { nodes: [pve2, pve1] }, stored: { nodes: "pve1,pve2" } }
  - { set: { path: /srv/other }, replaces: true, stored: { path: /srv/other } }
  - { set: { name: archives }, replaces: true, path: /storage/archives, stored: { path: /srv/backups } }
