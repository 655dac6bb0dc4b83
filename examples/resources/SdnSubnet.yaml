resources:
  labZone:
    type: proxmox:SdnSimpleZone
    properties:
      name: lab
      ipam: pve
      dhcp: true
  labVnet:
    type: proxmox:SdnVnet
    properties:
      name: labnet
      zone: ${labZone.name}
  labSubnet:
    type: proxmox:SdnSubnet
    properties:
      vnet: ${labVnet.name}
      cidr: 198.51.100.0/24
      gateway: 198.51.100.1
      dhcpRanges:
        - { start: 198.51.100.100, end: 198.51.100.199 }
---
testedOn: daemons
privilege: SDN.Allocate
path: /cluster/sdn/vnets/labnet/subnets/lab-198.51.100.0-24
stored: { gateway: 198.51.100.1, dhcp-range: [{ start-address: 198.51.100.100, end-address: 198.51.100.199 }] }
changes:
  - set: { snat: true, dhcpDnsServer: 198.51.100.2, dnsZonePrefix: lab, applyStagedChanges: true, breakLock: true }
    stored: { snat: 1, dhcp-dns-server: 198.51.100.2, dnszoneprefix: lab }
  - { set: { vnet: lab-net }, refused: 2 to 8 letters }
  - set: { cidr: "2001:DB8:0::/64", gateway: "2001:db8::1", dhcpRanges: [] }
    replaces: true
    path: "/cluster/sdn/vnets/labnet/subnets/lab-2001:db8::-64"
    stored: { gateway: "2001:db8::1" }
