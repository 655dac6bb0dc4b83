resources:
  operators:
    type: proxmox:Group
    properties:
      name: operators
      comment: People on call
---
testedOn: daemons
privilege: Group.Allocate
path: /access/groups/operators
stored: { comment: People on call }
changes:
  - { set: { comment: &text 'a: b; c=d&é "%20"' }, stored: { comment: *text } }
  - { set: { name: admins }, replaces: true, path: /access/groups/admins, stored: { comment: People on call } }
