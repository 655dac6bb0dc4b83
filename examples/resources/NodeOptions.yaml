resources:
  pve1-options:
    type: proxmox:NodeOptions
    properties:
      node: pve1
      description: Top of the rack
      startDelay: 30
---
testedOn: daemons
privilege: Sys.Modify
path: /nodes/pve1/config
stored: { description: Top of the rack, startall-onboot-delay: 30 }
adopts: true
destroyTrimmed: kept
changes:
  - set: { ballooningTarget: 70, wakeOnLan: { macAddress: "bc:24:11:00:00:01", interface: vmbr0 } }
    stored: { ballooning-target: 70, wakeonlan: "BC:24:11:00:00:01,bind-interface=vmbr0" }
  - { set: { description: Moved, startDelay: 5 }, stored: { description: Moved, startall-onboot-delay: 5 } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/config, stored: { startall-onboot-delay: 30 } }
