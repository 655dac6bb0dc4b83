resources:
  wiki:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 241
      disks:
        scsi0: { storage: ceph, size: 8G }
  nightly:
    type: proxmox:BackupJob
    properties:
      name: nightly
      schedule: "02:00"
      storage: local
      vmIds: ["${wiki.vmId}"]
      retention: { keepDaily: 7, keepMonthly: 6 }
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/backup/nightly
stored: { schedule: "02:00", storage: local, vmid: 241, prune-backups: { keep-daily: 7, keep-monthly: 6 } }
someInputs: true
needs: [vmIds]
changes:
  - { set: { schedule: "sun 01:00", retention: { keepDaily: 3 } }, stored: { schedule: "sun 01:00", prune-backups: { keep-daily: 3 } } }
  - { set: { name: daily }, replaces: true, path: /cluster/backup/daily, stored: { vmid: 241 } }
