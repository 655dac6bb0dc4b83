resources:
  zigbee:
    type: proxmox:UsbMapping
    properties:
      name: zigbee
      devices:
        - { node: pve1, path: 2-1.4.3 }
---
testedOn: daemons
privilege: Mapping.Modify
path: /cluster/mapping/usb/zigbee
stored: { map: ["node=pve1,id=10c4:ea60,path=2-1.4.3"] }
changes:
  - { set: { comment: Attic }, stored: { description: Attic } }
  - { set: { devices: [{ node: pve2, deviceId: "1050:0407", comment: Key }] }, stored: { map: ["node=pve2,id=1050:0407,description=Key"] } }
  - { set: { name: stick }, replaces: true, path: /cluster/mapping/usb/stick, stored: { map: ["id=10c4:ea60"] } }
  - { set: { devices: [{ node: pve1 }] }, refused: needs path or deviceId }
