resources:
  officeZone:
    type: proxmox:SdnVlanZone
    properties:
      name: office
      bridge: vmbr0
  visitors:
    type: proxmox:SdnVnet
    properties:
      name: visitors
      zone: ${officeZone.name}
      tag: 40
  visitorRules:
    type: proxmox:VnetFirewall
    properties:
      vnet: ${visitors.name}
      enabled: true
      forwardPolicy: DROP
      rules:
        - { direction: forward, action: ACCEPT, macro: HTTPS }
---
testedOn: daemons
privilege: SDN.Allocate
path: /cluster/sdn/vnets/visitors/firewall/options
stored: { enable: 1, policy_forward: DROP }
destroyTrimmed: kept
warns: need nftables
changes:
  - { set: { forwardLogLevel: info }, stored: { log_level_forward: info } }
  - { set: { enabled: false, forwardPolicy: ACCEPT }, stored: { enable: 0, policy_forward: ACCEPT } }
  - set: { rules: [{ direction: forward, action: DROP, protocol: udp }] }
    path: /cluster/sdn/vnets/visitors/firewall/rules
    stored: [{ pos: 0, type: forward, action: DROP, proto: udp, enable: 1 }]
  - { set: { vnet: far-away }, refused: far-away }
