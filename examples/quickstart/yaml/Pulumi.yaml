name: quickstart
description: Clones a template into a VM and exports its address.
runtime: yaml

config:
  sshKey:
    type: string
    default: ""

variables:
  templates:
    fn::invoke:
      function: proxmox:getVirtualMachines
      arguments:
        tags: [template]
        template: true
      return: virtualMachines
  quotedKey:
    fn::toJSON: ${sshKey}

resources:
  user-data:
    type: proxmox:File
    properties:
      node: ${templates[0].node}
      storage: local
      contentType: snippets
      fileName: quickstart-web.yaml
      content: |
        #cloud-config
        hostname: web
        ssh_authorized_keys: [${quotedKey}]
        packages: [qemu-guest-agent]
        runcmd: [systemctl start qemu-guest-agent]

  web:
    type: proxmox:VirtualMachine
    properties:
      node: ${templates[0].node}
      clone:
        vmId: ${templates[0].vmId}
      cpu: { cores: 2, type: x86-64-v2-AES }
      memory: 2048
      scsiController: virtio-scsi-single
      disks:
        scsi0: { size: 10G, iothread: true, discard: true }
      networks:
        net0: { model: virtio, bridge: vmbr0, ipv4: dhcp }
      cloudInit:
        userDataVolumeId: ${user-data.volumeId}
      agent: { enabled: true }
      tags: [quickstart, web]
      waitFor: { ipv4: true }

outputs:
  vmId: ${web.vmId}
  address: ${web.ipv4Address}
