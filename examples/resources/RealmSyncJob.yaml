resources:
  corp:
    type: proxmox:LdapRealm
    properties:
      name: corp
      server: ldap.example.com
      mode: ldaps
      verifyCertificate: true
      baseDn: dc=example,dc=com
      usernameAttribute: uid
      bindDn: cn=proxmox,dc=example,dc=com
      bindPassword: change-this-password
  corp-nightly:
    type: proxmox:RealmSyncJob
    properties:
      name: corp-nightly
      realm: ${corp.name}
      schedule: "03:00"
      scope: both
---
testedOn: daemons
privilege: Realm.AllocateUser
path: /cluster/jobs/realm-sync/corp-nightly
stored: { realm: corp, schedule: "03:00", scope: both }
someInputs: true
changes:
  - set: { enableNewUsers: false, removeVanished: [acl], enabled: false, comment: Paused }
    stored: { enable-new: 0, remove-vanished: acl, enabled: 0, comment: Paused }
  - { set: { schedule: hourly, scope: users }, stored: { schedule: hourly, scope: users } }
  - { set: { name: sync }, replaces: true, path: /cluster/jobs/realm-sync/sync, stored: { realm: corp } }
