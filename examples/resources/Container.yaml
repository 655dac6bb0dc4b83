resources:
  debian:
    type: proxmox:Download
    properties:
      node: pve1
      storage: local
      url: https://images.example.com/debian-13-standard_amd64.tar.zst
  dns:
    type: proxmox:Container
    properties:
      node: pve1
      vmId: 202
      hostname: dns
      osTemplate: ${debian.volumeId}
      cpu: { cores: 1 }
      memory: 1024
      rootfs: { storage: local-lvm, size: 8G }
      networks:
        net0: { bridge: vmbr0, ipv4: dhcp }
      features: { nesting: true }
      onBoot: true
---
testedOn: daemons
importId: "202"
privilege: VM.Allocate
path: /nodes/pve1/lxc/202/config
stored: { hostname: dns, cores: 1, memory: 1024, rootfs: size=8G, net0: "bridge=vmbr0,ip=dhcp", features: nesting=1, onboot: 1 }
needs: [vmId, rootfs]
writeOnly: [osTemplate]
someInputs: true
changes:
  - { set: { description: "Zürich: 100%" }, stored: { description: "Zürich: 100%" } }
  - { set: { hostname: resolver }, stored: { hostname: resolver } }
  - { set: { cpu: { cores: 2 } }, stored: { cores: 2 } }
  - { set: { memory: 2048 }, stored: { memory: 2048 } }
  - { set: { rootfs: { size: 16G } }, oneWay: true, stored: { rootfs: size=16G } }
  - { set: { rootfs: { size: 4G } }, refused: shrink }
  - { set: { networks: { net0: { vlan: 20 } } }, stored: { net0: "bridge=vmbr0,tag=20" } }
  - { set: { features: { nesting: false } }, stored: { features: nesting=0 } }
  - { set: { onBoot: false }, stored: { onboot: 0 } }
  - { set: { vmId: 204 }, replaces: true, path: /nodes/pve1/lxc/204/config, stored: { hostname: dns } }
