resources:
  bastion:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 250
      clone: { vmId: 9000 }
      agent: { enabled: true }
  enroll:
    type: proxmox:GuestCommand
    properties:
      vmId: ${bastion.vmId}
      command: [tee, /etc/role]
      stdin: bastion
      deleteCommand: [rm, -f, /etc/role]
---
testedOn: daemons
privilege: to run programs through the guest agent
path: /nodes/pve1/qemu/250/agent/file-read?file=/etc/role
stored: { content: bastion }
someInputs: true
needs: [stdin, deleteCommand]
writeOnly: [stdin]
changes:
  - { set: { stdin: "$HOME; 100%" }, stored: { content: "$HOME; 100%" } }
  - { set: { command: [tee /etc/role] }, refused: no shell reads this }
skip:
  name taken: a command has no name in the guest
  import: a command leaves nothing to import
  import trim update: a command leaves nothing to import
  deleted by hand: Proxmox cannot tell what a command has done
