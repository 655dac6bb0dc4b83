resources:
  power:
    type: proxmox:Role
    properties:
      name: PowerUser
      privileges: [VM.Audit, VM.Console, VM.PowerMgmt]
---
testedOn: daemons
privilege: Sys.Modify
path: /access/roles/PowerUser
stored: { VM.Audit: 1, VM.Console: 1, VM.PowerMgmt: 1 }
changes:
  - { set: { privileges: [VM.Clone, VM.Audit] }, stored: { VM.Audit: 1, VM.Clone: 1, VM.Console: null } }
  - { set: { privileges: [] }, stored: { VM.Audit: null } }
  - { set: { name: Helpdesk }, replaces: true, path: /access/roles/Helpdesk, stored: { VM.Console: 1 } }
