variables:
  sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq ops+ci@example.test
outputs:
  token: ${token.value}
  address: ${web.ipv4Address}
  data: ${data.volumeId}
resources:
  gateway:
    type: pulumi:providers:proxmox
    properties:
      previewChecks: true
      headers: {X-Gateway-Key: gateway-secret}

  operator:
    type: proxmox:Role
    properties: {name: Operator, privileges: [VM.Audit, VM.PowerMgmt]}
    options: {provider: "${gateway}"}
  team:
    type: proxmox:Group
    properties: {name: team, comment: Operators}
  ops:
    type: proxmox:User
    properties:
      name: ops@pve
      password: {fn::secret: user-secret}
      groups: ["${team.name}"]
      email: ops@example.test
  token:
    type: proxmox:ApiToken
    properties: {user: "${ops.name}", name: ci, comment: Deployments, privilegeSeparation: false}
  dev:
    type: proxmox:Pool
    properties: {name: dev, comment: Development, storages: [ceph]}
  grant:
    type: proxmox:Acl
    properties: {path: "/pool/${dev.name}", role: "${operator.name}", group: "${team.name}"}

  lan:
    type: proxmox:Bridge
    properties: {node: pve1, name: vmbr5, ports: [eno2], vlanAware: true, vlanIds: [10, 20-30], comment: LAN}
  trunk:
    type: proxmox:Bond
    properties: {node: pve2, name: bond0, ports: [eno2, eno3], mode: active-backup, primary: eno2}
  iot:
    type: proxmox:Vlan
    properties: {node: pve2, name: "${trunk.name}.40", ipv4: 127.40.0.1/24, mtu: 1400}
  uplink:
    type: proxmox:NetworkLayout
    properties:
      node: pve3
      bonds:
        bond0: {ports: [eno1, eno2], mode: 802.3ad, hashPolicy: layer3+4}
      bridges:
        vmbr0: {ports: [bond0]}
      vlans:
        vmbr0.10: {ipv4: 127.10.0.1/24}

  disks:
    type: proxmox:StorageContent
    properties: {storage: local, contentType: images}
  # The simulator makes these two up, and connects to nothing.
  image:
    type: proxmox:Download
    properties: {node: pve1, storage: local, url: "https://images.invalid/noble.img?signature=url-secret"}
  system:
    type: proxmox:Download
    properties: {node: pve1, storage: local, url: "https://images.invalid/debian-13.tar.zst"}
  snippet:
    type: proxmox:File
    properties:
      node: pve1
      storage: local
      contentType: snippets
      fileName: vendor.yaml
      content: {fn::secret: "#cloud-config\nruncmd: [echo snippet-secret]\n"}
  tools:
    type: proxmox:File
    properties:
      node: pve1
      storage: local
      contentType: iso
      fileName: tools.iso
      source: {fn::stringAsset: an image}
  data:
    type: proxmox:Volume
    properties: {node: pve1, storage: "${disks.storage}", size: 5G, format: qcow2}

  web:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      description: "Zürich: 100%\n\nSecond paragraph"
      tags: [web, Prod]
      pool: ${dev.name}
      bios: ovmf
      machine: q35
      efiDisk: {storage: local-lvm}
      tpm: {storage: local-lvm}
      cpu: {cores: 2, type: x86-64-v2-AES}
      memory: 2048
      agent: {enabled: true}
      disks:
        scsi0: {storage: local-lvm, size: 20G, importFrom: "${image.volumeId}", ssd: true}
        scsi1: {volumeId: "${data.volumeId}"}
      cdroms:
        sata0: {volumeId: "${tools.volumeId}"}
      networks:
        net0: {bridge: "${lan.name}", vlan: 20, ipv4: 127.20.0.31/24, gateway4: 127.20.0.1}
      cloudInit:
        user: ops
        password: {fn::secret: vm-secret}
        sshKeys: ["${sshKey}"]
        dnsServers: [127.0.0.53]
        vendorDataVolumeId: ${snippet.volumeId}
  seeded:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      clone: {name: ubuntu-template}
      networks:
        net0: {bridge: vmbr0, ipv4: dhcp}
        net1: {bridge: vmbr0, ipv4: dhcp}
      cloudInit:
        userData: {fn::secret: "#cloud-config\nruncmd: [echo seed-secret]\n"}
      waitFor: {ipv4: true}
  golden:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 900
      template: true
      disks:
        scsi0: {storage: ceph, size: "4"}
      networks:
        net0: {bridge: vmbr0}
  placed:
    type: proxmox:VirtualMachine
    properties:
      node: pve2
      clone: {vmId: "${golden.vmId}", full: false}
      ha: {state: started, nodes: {pve2: 2, pve3: 1}}
  ruled:
    type: proxmox:VirtualMachine
    properties:
      node: pve3
      clone: {vmId: "${golden.vmId}"}
      ha: {state: started}
  preference:
    type: proxmox:HaRule
    properties: {name: prefer-pve3, vmIds: ["${ruled.vmId}"], nodes: {pve3: 1}}
  db:
    type: proxmox:Container
    properties:
      node: pve1
      osTemplate: ${system.volumeId}
      password: {fn::secret: container-secret}
      sshKeys: ["${sshKey}"]
      memory: 1024
      swap: 0
      features: {nesting: true}
      rootfs: {storage: local-lvm, size: 8G}
      mounts:
        mp0: {path: /data, storage: local-lvm, size: 10G}
      networks:
        net0: {bridge: vmbr0, ipv4: dhcp}

  # The recorder makes this one's start fail.
  unfinished:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 160
      clone: {vmId: 9000}
      memory: 1024
  # The recorder makes this one by hand, and imports it last.
  imported:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 150
      name: legacy
      memory: 512
      started: false
      bootOrder: [scsi0]
      disks:
        scsi0: {storage: local-lvm, size: 8G}
      networks:
        net0: {bridge: vmbr0, model: e1000}
