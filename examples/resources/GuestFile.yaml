resources:
  bastion:
    type: proxmox:VirtualMachine
    properties:
      node: pve1
      vmId: 250
      clone: { vmId: 9000 }
      agent: { enabled: true }
  greeting:
    type: proxmox:GuestFile
    properties:
      vmId: ${bastion.vmId}
      path: /etc/motd
      content: Managed by Pulumi
      mode: "0644"
---
testedOn: daemons
importId: 250:/etc/motd
privilege: to run programs through the guest agent
path: /nodes/pve1/qemu/250/agent/file-read?file=/etc/motd
stored: { content: Managed by Pulumi }
someInputs: true
keeps: [mode]
changes:
  - { set: { content: "$HOME; 100%" }, stored: { content: "$HOME; 100%" } }
  - { set: { path: /etc/issue }, replaces: true, path: "/nodes/pve1/qemu/250/agent/file-read?file=/etc/issue", stored: { content: Managed by Pulumi } }
  - { set: { mode: rw-r--r-- }, refused: is not a mode }
skip:
  name taken: a file that is there is taken over, and put back on delete
refreshNeeds: Permission check failed
