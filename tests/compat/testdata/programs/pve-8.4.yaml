# What examples/resources does not show. The recorder adds those examples, whose resources this may use.
outputs:
  node: ${grouped.currentNode}
resources:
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
