name: lab
description: Takes a fresh installation to a bridge, a container and a VM, with only an API token.
runtime: yaml

config:
  node: { type: string, default: pve }
  storage: { type: string, default: local-lvm }
  templateUrl: { type: string }
  imageUrl: { type: string }
  containerAddress: { type: string }
  vmAddress: { type: string }
  gateway: { type: string }
  dnsServers: { type: array, items: { type: string } }
  sshKeys: { type: array, items: { type: string } }
  password: { type: string, secret: true }

resources:
  # A fresh "local" takes no disk images.
  disk-images:
    type: proxmox:StorageContent
    properties:
      storage: local
      contentType: import

  cloud-image:
    type: proxmox:Download
    properties:
      node: ${node}
      storage: ${disk-images.storage}
      url: ${imageUrl}

  container-template:
    type: proxmox:Download
    properties:
      node: ${node}
      storage: local
      url: ${templateUrl}

  bridge:
    type: proxmox:Bridge
    properties:
      node: ${node}
      name: vmbr5
      comment: Lab network

  lab-container:
    type: proxmox:Container
    properties:
      node: ${node}
      vmId: 101
      osTemplate: ${container-template.volumeId}
      cpu: { cores: 1 }
      memory: 1024
      swap: 0
      rootfs: { storage: "${storage}", size: 8G }
      networks:
        net0: { bridge: "${bridge.name}", ipv4: "${containerAddress}", gateway4: "${gateway}" }
      dnsServers: ${dnsServers}
      features: { nesting: true } # Ubuntu's systemd needs it
      sshKeys: ${sshKeys}
      password: ${password}

  lab-vm:
    type: proxmox:VirtualMachine
    properties:
      node: ${node}
      vmId: 102
      osType: l26
      cpu: { cores: 2, type: x86-64-v2-AES }
      memory: 2048
      balloon: 1024
      disks:
        scsi0: { storage: "${storage}", size: 20G, importFrom: "${cloud-image.volumeId}", discard: true }
      networks:
        net0: { bridge: "${bridge.name}", ipv4: "${vmAddress}", gateway4: "${gateway}" }
      cloudInit:
        user: ops
        password: ${password}
        sshKeys: ${sshKeys}
        dnsServers: ${dnsServers}

outputs:
  containerAddress: ${lab-container.ipv4Address}
  vmAddress: ${lab-vm.ipv4Address}
