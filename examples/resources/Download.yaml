resources:
  noble:
    type: proxmox:Download
    properties:
      node: pve1
      storage: local
      url: https://images.example.com/noble-server-cloudimg-amd64.img
      fileName: noble.qcow2
      checksum: 834af9cd766d1fd86eca156db7dff34c3713fbbc7f5507a3269be2a72d2d1820
---
testedOn: daemons
importId: pve1/local:import/noble.qcow2
privilege: Datastore.AllocateTemplate
path: /nodes/pve1/storage/local/content
stored: { volid: "local:import/noble.qcow2", sha256: 834af9cd766d1fd86eca156db7dff34c3713fbbc7f5507a3269be2a72d2d1820 }
needs: [node, url, fileName]
writeOnly: [url, checksum]
someInputs: true
adopts: true
changes:
  - set: { url: "https://images.example.com/next.img", checksum: &sum 5b1a7a0c1f3e4d6b8a9c0d2e4f6a8b0c1d3e5f7a9b1c3d5e7f9a0b2c4d6e8f0a }
    stored: { volid: "local:import/noble.qcow2", sha256: *sum }
  - { set: { fileName: ubuntu.qcow2 }, replaces: true, stored: { volid: "local:import/ubuntu.qcow2" } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/storage/local/content, stored: { volid: "local:import/noble.qcow2" } }
