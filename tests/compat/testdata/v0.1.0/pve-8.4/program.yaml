outputs:
  node: ${grouped.currentNode}
resources:
  front:
    type: proxmox:HaGroup
    properties: {name: front, nodes: {pve1: 2, pve2: 1}, strict: true, comment: Front row}
  grouped:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      disks:
        scsi0: {storage: ceph, size: 4G}
      ha: {state: started, group: "${front.name}"}
  placed:
    type: proxmox:VirtualMachine
    properties:
      node: pve2
      disks:
        scsi0: {storage: ceph, size: 4G}
      ha: {state: started, nodes: {pve2: 1}}
