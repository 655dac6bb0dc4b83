resources:
  office:
    type: proxmox:FirewallAlias
    properties:
      name: office
      cidr: 192.0.2.0/24
      comment: Second floor
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/firewall/aliases/office
stored: { cidr: 192.0.2.0/24, comment: Second floor }
changes:
  - { set: { cidr: "2001:DB8::1/128" }, stored: { cidr: "2001:db8::1", comment: Second floor } }
  - { set: { comment: &text 'a: b; c=d&é "%20"' }, stored: { cidr: 192.0.2.0/24, comment: *text } }
  - { set: { name: Branch }, replaces: true, path: /cluster/firewall/aliases/branch, stored: { cidr: 192.0.2.0/24 } }
