resources:
  front:
    type: proxmox:HaGroup
    properties:
      comment: The nodes with a public uplink
      name: front
      nodes:
        pve1: 2
        pve2: 1
      strict: true
  grouped:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 4G
          storage: ceph
      ha:
        group: ${front.name}
        state: started
      node: pve1
  placed:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 4G
          storage: ceph
      ha:
        nodes:
          pve2: 1
        state: started
      node: pve2
outputs:
  node: ${grouped.currentNode}
