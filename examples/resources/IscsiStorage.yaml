resources:
  san:
    type: proxmox:IscsiStorage
    properties:
      name: san
      portal: san.example.com
      target: iqn.2026-01.com.example:pve
---
testedOn: recordings
privilege: Datastore.Allocate
path: /storage/san
stored: { type: iscsi, portal: san.example.com, target: "iqn.2026-01.com.example:pve", content: images }
someInputs: true
changes:
  - { set: { useLunsDirectly: false }, stored: { content: none } }
