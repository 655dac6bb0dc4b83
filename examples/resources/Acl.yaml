resources:
  operators:
    type: proxmox:Group
    properties:
      name: operators
      comment: People on call
  robot:
    type: proxmox:User
    properties:
      name: robot@pve
      groups: ["${operators.name}"]
  audit:
    type: proxmox:Acl
    properties:
      path: /storage
      role: PVEAuditor
      group: ${operators.name}
      propagate: false
---
testedOn: daemons
privilege: Permissions.Modify
path: /access/acl
stored: { path: /storage, roleid: PVEAuditor, type: group, ugid: operators, propagate: 0 }
needs: [group]
changes:
  - { set: { propagate: true }, stored: { ugid: operators, propagate: 1 } }
  - { set: { path: /vms/ }, replaces: true, stored: { ugid: operators, path: /vms } }
  - { set: { role: PVEAdmin }, replaces: true, stored: { ugid: operators, roleid: PVEAdmin } }
  - { set: { group: null, user: "${robot.name}" }, replaces: true, stored: { path: /storage, type: user, ugid: robot@pve } }
  - { set: { group: null, token: pulumi@pve!ci }, replaces: true, stored: { path: /storage, type: token, ugid: pulumi@pve!ci } }
