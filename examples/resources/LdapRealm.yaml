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
---
testedOn: daemons
privilege: Realm.Allocate
path: /access/domains/corp
stored: { type: ldap, server1: ldap.example.com, base_dn: "dc=example,dc=com", mode: ldaps, verify: 1, password: null }
writeOnly: [bindPassword]
someInputs: true
changes:
  - set: { comment: "Staff: é", isDefault: true, fallbackServer: 192.0.2.7, port: 1636, caPath: /etc/ssl/corp, caseSensitive: false }
    stored: { comment: "Staff: é", default: 1, server2: 192.0.2.7, port: 1636, capath: /etc/ssl/corp, case-sensitive: 0 }
  - set: { userFilter: (active=yes), userClasses: [person, user], userAttributes: { email: mail, lastname: sn } }
    stored: { filter: (active=yes), user_classes: "person,user", sync_attributes: "email=mail,lastname=sn" }
  - set: { groupDn: "ou=groups,dc=example", groupFilter: (cn=pve*), groupClasses: [group], groupNameAttribute: cn }
    stored: { group_dn: "ou=groups,dc=example", group_filter: (cn=pve*), group_classes: group, group_name_attr: cn }
  - set: { syncOptions: { scope: users, enableNewUsers: false, removeVanished: [entry, acl] } }
    stored: { sync-defaults-options: "scope=users,enable-new=0,remove-vanished=acl;entry" }
  - { set: { baseDn: dc=org, usernameAttribute: cn }, stored: { base_dn: dc=org, user_attr: cn } }
  - { set: { name: staff }, replaces: true, path: /access/domains/staff, stored: { type: ldap } }
