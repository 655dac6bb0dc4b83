resources:
  admins:
    type: proxmox:FirewallIpSet
    properties:
      name: admins
      entries:
        - { cidr: 192.0.2.0/24, comment: Office }
  cluster:
    type: proxmox:ClusterFirewall
    properties:
      enabled: true
      rules:
        - { direction: in, action: ACCEPT, source: "${admins.reference}", protocol: tcp, destinationPort: "22,8006" }
        - { direction: in, action: ACCEPT, macro: Ping }
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/firewall/options
stored: { enable: 1 }
destroyTrimmed: kept
changes:
  - { set: { outputPolicy: REJECT, forwardPolicy: DROP, ebtables: false }, stored: { policy_out: REJECT, policy_forward: DROP, ebtables: 0 } }
  - { set: { enabled: false }, stored: { enable: 0 } }
  - { set: { inputPolicy: REJECT }, stored: { policy_in: REJECT } }
  - { set: { logRateLimit: { rate: 5/minute, burst: 2 } }, stored: { log_ratelimit: "rate=5/minute,burst=2" } }
  - set: { rules: [{ direction: in, action: ACCEPT, macro: ssh, enabled: false }] }
    path: /cluster/firewall/rules
    stored: [{ pos: 0, macro: SSH, enable: 0 }]
