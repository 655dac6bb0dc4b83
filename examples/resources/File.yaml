resources:
  vendor-data:
    type: proxmox:File
    properties:
      node: pve1
      storage: local
      contentType: snippets
      fileName: vendor.yaml
      content: |
        #cloud-config
        packages: [qemu-guest-agent]
---
testedOn: daemons
importId: pve1/local:snippets/vendor.yaml
ssh: true
privilege: Datastore.Allocate
refreshNeeds: Datastore.Allocate
path: /nodes/pve1/storage/local/content
stored: { volid: "local:snippets/vendor.yaml", text: "#cloud-config\npackages: [qemu-guest-agent]" }
needs: [node, content]
someInputs: true
adopts: true
changes:
  - { set: { content: "#cloud-config" }, stored: { volid: "local:snippets/vendor.yaml", text: "#cloud-config" } }
  - { set: { fileName: agent.yaml }, replaces: true, stored: { volid: "local:snippets/agent.yaml" } }
  - { set: { contentType: iso, fileName: tools.iso }, replaces: true, stored: { volid: "local:iso/tools.iso" } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/storage/local/content, stored: { volid: "local:snippets/vendor.yaml" } }
