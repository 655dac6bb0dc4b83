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
  nodeFirewall:
    type: proxmox:NodeFirewall
    properties:
      node: pve2
      inputLogLevel: info
      rules:
        - { direction: in, action: ACCEPT, source: 198.51.100.7, protocol: tcp, destinationPort: "9100", comment: Metrics }
---
testedOn: daemons
privilege: Sys.Modify
path: /nodes/pve2/firewall/rules
stored: [{ pos: 0, type: in, action: ACCEPT, source: 198.51.100.7, proto: tcp, dport: 9100, comment: Metrics, enable: 1 }]
destroyTrimmed: kept
changes:
  - set:
      { enabled: false, nftables: true, ndp: false, outputLogLevel: err, forwardLogLevel: debug, smurfFilter: false, smurfLogLevel: crit,
        tcpFlagsFilter: true, tcpFlagsLogLevel: alert, synFloodProtection: { enabled: true, rate: 50, burst: 70 },
        conntrack: { max: 40000, allowInvalid: true, helpers: [tftp, ftp], log: true, establishedTimeout: 8000, synReceivedTimeout: 45 } }
    path: /nodes/pve2/firewall/options
    stored:
      { enable: 0, nftables: 1, ndp: 0, log_level_out: err, log_level_forward: debug, nosmurfs: 0, smurf_log_level: crit,
        tcpflags: 1, tcp_flags_log_level: alert, protection_synflood: 1, protection_synflood_rate: 50, protection_synflood_burst: 70,
        nf_conntrack_max: 40000, nf_conntrack_allow_invalid: 1, nf_conntrack_helpers: "ftp,tftp", log_nf_conntrack: 1,
        nf_conntrack_tcp_timeout_established: 8000, nf_conntrack_tcp_timeout_syn_recv: 45 }
  - { set: { inputLogLevel: warning, rules: [] }, stored: [] }
  - { set: { node: pve3 }, replaces: true, path: /nodes/pve3/firewall/options, stored: { log_level_in: info } }
