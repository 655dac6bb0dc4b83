resources:
  web:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 201
      name: web
      clone: { name: ubuntu-template }
      cpu: { cores: 2 }
      memory: 4096
      disks:
        scsi0: { size: 20G }
      networks:
        net0: { bridge: vmbr0, ipv4: dhcp }
      cloudInit: { user: ops }
      tags: [production]
      waitFor: { ipv4: true }
outputs:
  webAddress: ${web.ipv4Address}
---
testedOn: daemons
importId: "201"
privilege: VM.Clone
path: /nodes/pve1/qemu/201/config
stored: { name: web, cores: 2, memory: 4096, scsi0: size=20G, net0: bridge=vmbr0, ipconfig0: ip=dhcp, ciuser: ops, tags: production }
needs: [vmId]
keeps: [node]
writeOnly: [clone, waitFor]
someInputs: true
changes:
  - { set: { description: "Zürich: 100%" }, stored: { description: "Zürich: 100%" } }
  - { set: { name: www }, stored: { name: www } }
  - { set: { cpu: { cores: 4 } }, stored: { cores: 4 } }
  - { set: { memory: 8192 }, stored: { memory: 8192 } }
  - { set: { disks: { scsi0: { size: 30G } } }, oneWay: true, stored: { scsi0: size=30G } }
  - { set: { disks: { scsi0: { size: 10G } } }, refused: shrink }
  - { set: { networks: { net0: { vlan: 20 } } }, stored: { net0: "bridge=vmbr0,tag=20" } }
  - { set: { cloudInit: { user: admin } }, stored: { ciuser: admin } }
  - { set: { tags: [staging] }, stored: { tags: staging } }
  # A setting that is dropped goes back to Proxmox's default, not to the template's value.
  - { set: { name: null }, stored: { name: null } }
  - { set: { cpu: null }, stored: { cores: null } }
  - { set: { memory: null }, stored: { memory: null } }
  - { set: { disks: null }, oneWay: true, stored: { scsi0: null, unused0: "local-lvm:vm-201-disk-0" } }
  - { set: { networks: null }, stored: { net0: null } }
  - { set: { tags: null }, stored: { tags: null } }
  - { set: { vmId: 203 }, replaces: true, path: /nodes/pve1/qemu/203/config, stored: { name: web } }
