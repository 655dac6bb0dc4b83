resources:
  trunk:
    type: proxmox:Bond
    properties:
      node: pve2
      name: bond0
      ports: [eno2, eno3]
      mode: 802.3ad
      hashPolicy: layer3+4
      comment: To the core switch
---
testedOn: simulator
importId: pve2/bond0
privilege: Sys.Modify
path: /nodes/pve2/network/bond0
stored: { type: bond, slaves: eno2 eno3, bond_mode: 802.3ad, bond_xmit_hash_policy: layer3+4, comments: To the core switch }
someInputs: true
changes:
  - { set: { comment: Spare }, stored: { comments: Spare } }
  - { set: { ports: [eno2, eno4] }, stored: { slaves: eno2 eno4 } }
  - { set: { hashPolicy: layer2+3 }, stored: { bond_xmit_hash_policy: layer2+3 } }
  - { set: { mode: active-backup, hashPolicy: null, primary: eno3 }, stored: { bond_mode: active-backup, bond-primary: eno3 } }
  - { set: { name: bond1 }, replaces: true, path: /nodes/pve2/network/bond1, stored: { slaves: eno2 eno3 } }
  - { set: { node: pve1 }, replaces: true, path: /nodes/pve1/network/bond0, stored: { slaves: eno2 eno3 } }
