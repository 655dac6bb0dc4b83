resources:
  phone:
    type: proxmox:NotificationGotifyTarget
    properties:
      name: phone
      url: https://gotify.example.com
      token: change-this-password
---
testedOn: simulator
privilege: Mapping.Modify
path: /cluster/notifications/endpoints/gotify/phone
stored: { server: "https://gotify.example.com", token: null }
needs: [token]
writeOnly: [token]
someInputs: true
changes:
  - { set: { url: "https://push.example.com" }, stored: { server: "https://push.example.com" } }
