resources:
  mail-to-admins:
    type: proxmox:NotificationSendmailTarget
    properties:
      name: mail-to-admins
      recipients: [admin@example.com]
---
testedOn: simulator
privilege: Mapping.Modify
path: /cluster/notifications/endpoints/sendmail/mail-to-admins
stored: { mailto: [admin@example.com] }
needs: [recipients]
someInputs: true
changes:
  - { set: { fromAddress: pve@example.com, users: [root@pam] }, stored: { from-address: pve@example.com, mailto-user: [root@pam] } }
