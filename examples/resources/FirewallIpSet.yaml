resources:
  admins:
    type: proxmox:FirewallIpSet
    properties:
      name: admins
      entries:
        - { cidr: 192.0.2.0/24, comment: Office }
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/firewall/ipset/admins
stored: [{ cidr: 192.0.2.0/24, comment: Office }]
changes:
  - { set: { comment: &text 'a: b; c=d&é "%20"' }, path: /cluster/firewall/ipset, stored: [{ name: admins, comment: *text }] }
  - set: { entries: [{ cidr: 192.0.2.0/24 }, { cidr: 192.0.2.7/32, noMatch: true, comment: *text }] }
    stored: [{ cidr: 192.0.2.0/24, comment: null }, { cidr: 192.0.2.7, nomatch: 1, comment: *text }]
  - { set: { name: operators }, replaces: true, path: /cluster/firewall/ipset/operators, stored: [{ cidr: 192.0.2.0/24 }] }
