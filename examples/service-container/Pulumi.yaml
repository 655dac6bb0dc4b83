name: service-container
description: An unprivileged Debian container for Docker, with two directories of the node.
runtime: yaml

config:
  node: { type: string }
  storage: { type: string, default: local-zfs }
  bridge: { type: string, default: vmbr0 }
  templateUrl: { type: string }
  address: { type: string }
  gateway: { type: string }
  dataDirectory: { type: string }
  mediaDirectory: { type: string }
  sshKeys: { type: array, items: { type: string } }

resources:
  debian:
    type: proxmox:Download
    properties:
      node: ${node}
      storage: local
      url: ${templateUrl}

  media:
    type: proxmox:Container
    properties:
      node: ${node}
      osTemplate: ${debian.volumeId}
      unprivileged: true
      cpu: { cores: 2 }
      memory: 2048
      rootfs: { storage: "${storage}", size: 10G }
      networks:
        net0: { bridge: "${bridge}", ipv4: "${address}", gateway4: "${gateway}" }
      sshKeys: ${sshKeys}
      onBoot: true

      # keyctl and hostPath need root@pam's password login, or SSH to the node.
      features: { nesting: true, keyctl: true }
      mounts:
        mp0: { path: /data, hostPath: "${dataDirectory}" }
        mp1: { path: /media, hostPath: "${mediaDirectory}", readOnly: true }

outputs:
  vmId: ${media.vmId}
  address: ${media.ipv4Address}
