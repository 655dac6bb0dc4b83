resources:
  local-disks:
    type: proxmox:StorageContent
    properties:
      storage: local
      contentType: images
---
testedOn: recordings
importId: local/images
privilege: Datastore.Allocate
path: /storage/local
stored: { content: "images,iso,vztmpl,backup" }
someInputs: true
adopts: true
changes:
  - { set: { contentType: rootdir }, replaces: true, stored: { content: "rootdir,iso,vztmpl,backup" } }
