resources:
  builder:
    type: proxmox:User
    properties:
      name: builder@pve
  deployments:
    type: proxmox:ApiToken
    properties:
      user: ${builder.name}
      name: deployments
      comment: For the build server
      privilegeSeparation: false
      expiresAt: "2033-05-18T03:33:20Z"
outputs:
  apiToken: ${deployments.value} # a secret, in the form that proxmox:apiToken takes
---
testedOn: daemons
privilege: User.Modify
path: /access/users/builder@pve/token/deployments
stored: { comment: For the build server, privsep: 0, expire: 2000000000 }
changes:
  - { set: { comment: &text 'a: b; c=d&é "%20"' }, stored: { comment: *text } }
  - { set: { privilegeSeparation: true }, stored: { privsep: 1 } }
  - { set: { expiresAt: "2036-07-18T13:20:00Z" }, stored: { expire: 2100000000 } }
  - { set: { name: rotated }, replaces: true, path: /access/users/builder@pve/token/rotated, stored: { privsep: 0 } }
  - { set: { user: pulumi@pve }, replaces: true, path: /access/users/pulumi@pve/token/deployments, stored: { privsep: 0 } }
