resources:
  tank:
    type: proxmox:ZfsStorage
    properties:
      name: tank
      pool: tank/guests
      sparse: true
  mail:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 242
      disks:
        scsi0: { storage: "${tank.name}", size: 8G }
  mail-copy:
    type: proxmox:ReplicationJob
    properties:
      vmId: ${mail.vmId}
      target: pve2
      schedule: "*/5"
---
testedOn: recordings
privilege: VM.Replicate
path: /cluster/replication/242-0
stored: { guest: 242, target: pve2, schedule: "*/5" }
someInputs: true
changes:
  - { set: { schedule: hourly }, stored: { schedule: hourly } }
  - set: { rate: 12.5, enabled: false, comment: To the standby }
    stored: { rate: 12.5, disable: 1, comment: To the standby }
  - { set: { target: pve3 }, replaces: true, stored: { target: pve3 } }
  - { set: { number: 1 }, replaces: true, path: /cluster/replication/242-1, stored: { target: pve2 } }
