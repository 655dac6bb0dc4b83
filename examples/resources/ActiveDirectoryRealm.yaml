resources:
  windows:
    type: proxmox:ActiveDirectoryRealm
    properties:
      name: windows
      domain: corp.example.com
      server: dc1.corp.example.com
      mode: ldaps
      verifyCertificate: true
---
testedOn: daemons
privilege: Realm.Allocate
path: /access/domains/windows
stored: { type: ad, domain: corp.example.com, server1: dc1.corp.example.com }
someInputs: true
changes:
  - { set: { baseDn: "ou=staff,dc=corp", usernameAttribute: mail }, stored: { base_dn: "ou=staff,dc=corp", user_attr: mail } }
  - { set: { domain: example.org }, stored: { domain: example.org } }
