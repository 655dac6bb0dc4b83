resources:
  relay:
    type: proxmox:NotificationSmtpTarget
    properties:
      name: relay
      server: mail.example.com
      username: proxmox
      password: change-this-password
      fromAddress: proxmox@example.com
      recipients: [admin@example.com]
---
testedOn: simulator
privilege: Mapping.Modify
path: /cluster/notifications/endpoints/smtp/relay
stored: { server: mail.example.com, mailto: [admin@example.com], password: null }
needs: [recipients]
writeOnly: [password]
someInputs: true
changes:
  - set: { port: 587, mode: starttls, users: [root@pam], author: Lab, enabled: false, comment: Paused }
    stored: { port: 587, mode: starttls, mailto-user: [root@pam], author: Lab, disable: 1, comment: Paused }
  - { set: { recipients: [b@example.com, a@example.com] }, stored: { mailto: [a@example.com, b@example.com] } }
  - { set: { recipients: [] }, refused: at least one recipient }
  - { set: { name: mail }, replaces: true, path: /cluster/notifications/endpoints/smtp/mail, stored: { username: proxmox } }
