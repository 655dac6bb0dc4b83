resources:
  webRules:
    type: proxmox:FirewallGroup
    properties:
      name: web
      rules:
        - { direction: in, action: DROP, source: 203.0.113.0/24 }
        - { direction: in, action: ACCEPT, macro: HTTPS }
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/firewall/groups/web
stored: [{ pos: 0, action: DROP, source: 203.0.113.0/24, enable: 1 }, { pos: 1, action: ACCEPT, macro: HTTPS, enable: 1 }]
changes:
  - { set: { comment: &text 'a: b; c=d&é "%20" #1' }, path: /cluster/firewall/groups, stored: [{ group: web, comment: *text }] }
  - set:
      rules:
        - { direction: in, action: ACCEPT, protocol: icmp, icmpType: echo-request, logLevel: info, comment: *text }
        - { direction: out, action: REJECT, protocol: udp, sourcePort: "53", destination: 192.0.2.1-192.0.2.9, destinationPort: "1:9,ntp" }
    stored:
      - { pos: 0, proto: icmp, icmp-type: echo-request, log: info, comment: *text }
      - { pos: 1, type: out, action: REJECT, sport: 53, dest: 192.0.2.1-192.0.2.9, dport: "1:9,ntp" }
  - { set: { name: www }, replaces: true, path: /cluster/firewall/groups/www, stored: [{ pos: 1, macro: HTTPS }] }
