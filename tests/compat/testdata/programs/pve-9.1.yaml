# What examples/resources does not show. The recorder adds those examples, whose resources this may use.
variables:
  sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq ops+ci@example.test
outputs:
  address: ${rich.ipv4Address}
  data: ${data.volumeId}
resources:
  gateway:
    type: pulumi:providers:proxmox
    properties:
      previewChecks: true
      headers: {X-Gateway-Key: gateway-secret}
  # ACME accounts need this login.
  root:
    type: pulumi:providers:proxmox
    properties: {apiToken: "", username: root@pam, password: {fn::secret: pvesim-root}}

  operator:
    type: proxmox:Role
    properties: {name: Operator, privileges: [VM.Audit, VM.PowerMgmt]}
    options: {provider: "${gateway}"}
  ops:
    type: proxmox:User
    properties:
      name: ops@pve
      password: {fn::secret: user-secret}
      email: ops@example.test

  # It takes over an interface that exists.
  uplink:
    type: proxmox:NetworkLayout
    properties:
      node: pve2
      bonds:
        bond1: {ports: [eno1, eno4], mode: 802.3ad, hashPolicy: layer3+4}
      bridges:
        vmbr0: {ports: [bond1]}

  # The simulator makes this up, and connects to nothing.
  image:
    type: proxmox:Download
    properties: {node: pve1, storage: local, url: "https://images.invalid/signed.img?signature=url-secret"}
  snippet:
    type: proxmox:File
    properties:
      node: pve1
      storage: local
      contentType: snippets
      fileName: secret.yaml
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
    properties: {node: pve1, storage: "${local-disks.storage}", size: 5G, format: qcow2}

  rich:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      description: "Zürich: 100%\n\nSecond paragraph"
      tags: [web, Prod]
      pool: ${development.name}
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
  db:
    type: proxmox:Container
    properties:
      node: pve1
      osTemplate: ${debian.volumeId}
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
