resources:
  operators:
    type: proxmox:Group
    properties:
      name: operators
      comment: People on call
  ada:
    type: proxmox:User
    properties:
      name: ada@pve
      firstName: Ada
      lastName: Lovelace
      email: ada@example.com
      groups: ["${operators.name}"]
      expiresAt: "2033-05-18T05:33:20+02:00"
---
testedOn: daemons
privilege: Realm.AllocateUser
path: /access/users/ada@pve
stored: { firstname: Ada, lastname: Lovelace, email: ada@example.com, groups: [operators], expire: 2000000000, enable: 1 }
writeOnly: [password]
changes:
  - { set: { comment: &text 'a: b; c=d&é "%20"' }, stored: { comment: *text } }
  - { set: { firstName: Augusta }, stored: { firstname: Augusta } }
  - { set: { lastName: King }, stored: { lastname: King } }
  - { set: { email: king@example.com }, stored: { email: king@example.com } }
  - { set: { groups: [] }, stored: { groups: [] } }
  - { set: { expiresAt: "2036-07-18T13:20:00Z" }, stored: { expire: 2100000000 } }
  - { set: { enabled: false }, stored: { enable: 0 } }
  - { set: { password: another-password }, refused: pveum passwd }
  - { set: { name: ada@pam }, replaces: true, path: /access/users/ada@pam, stored: { firstname: Ada } }
