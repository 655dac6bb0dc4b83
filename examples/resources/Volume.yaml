resources:
  # Attach it to a VM as a disk with volumeId: ${records.volumeId}.
  records:
    type: proxmox:Volume
    properties:
      node: pve1
      storage: local-lvm
      size: 64G
    options:
      protect: true
---
testedOn: daemons
importId: pve1/local-lvm:vm-999999999-records-9730d0e0
privilege: Datastore.AllocateSpace
refreshNeeds: VM.Config.Disk
path: /nodes/pve1/storage/local-lvm/content
stored: { vmid: 999999999, size: 68719476736 }
someInputs: true
changes:
  - { set: { size: 32G }, refused: shrink }
  - { set: { size: 128G }, refused: attach }
  - { set: { storage: ceph }, refused: replaceOnChanges }
  - { set: { node: pve2 }, refused: pve2 }
skip:
  name taken: No input names the disk, and Proxmox lets one owner have any number of them.
