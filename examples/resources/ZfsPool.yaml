resources:
  bulk:
    type: proxmox:ZfsPool
    properties:
      node: pve1
      name: bulk
      layout: mirror
      disks: [/dev/disk/by-id/ata-DISK_sdb, /dev/disk/by-id/ata-DISK_sdc]
---
testedOn: simulator
privilege: Sys.Modify
path: /nodes/pve1/disks/zfs/bulk
stored: { children: [{ children: [{ name: mirror-0 }] }] }
someInputs: true
changes:
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/disks/zfs/bulk, stored: { name: bulk } }
  - { set: { disks: [/dev/sdb, /dev/sdd] }, refused: cannot change a pool }
  - { set: { layout: raidz }, refused: needs at least 3 disks }
  - { set: { name: other, disks: [/dev/sdd, /dev/sdf] }, refused: "/dev/sdf on node pve1 is in use (ext4)" }
