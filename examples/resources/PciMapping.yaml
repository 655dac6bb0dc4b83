resources:
  gpu:
    type: proxmox:PciMapping
    properties:
      name: gpu
      comment: For transcoding
      devices:
        - { node: pve1, path: "0000:03:00" }
        - { node: pve2, path: "0000:03:00" }
---
testedOn: daemons
privilege: Mapping.Modify
path: /cluster/mapping/pci/gpu
stored: { map: ["node=pve1,id=10de:2204,iommugroup=14,subsystem-id=1458:403b", "node=pve2,iommugroup=15"] }
changes:
  - { set: { liveMigration: true }, stored: { live-migration-capable: 1 } }
  - { set: { comment: Spare }, stored: { description: Spare } }
  - { set: { devices: [{ node: pve3, path: "00:02.0" }] }, stored: { mdev: 1, map: ["node=pve3,path=0000:00:02.0,id=8086:3e92"] } }
  - { set: { name: card }, replaces: true, path: /cluster/mapping/pci/card, stored: { description: For transcoding } }
  - { set: { devices: [{ node: pve1, path: "0000:99:00" }], mediated: false }, refused: has no such device }
