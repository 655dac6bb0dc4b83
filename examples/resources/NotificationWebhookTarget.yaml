resources:
  chat:
    type: proxmox:NotificationWebhookTarget
    properties:
      name: chat
      url: https://chat.example.com/hooks/{{ secrets.hook }}
      method: post
      headers: { Content-Type: application/json }
      body: '{"text": "{{ escape title }}"}'
      secrets: { hook: change-this-password }
---
testedOn: simulator
privilege: Mapping.Modify
path: /cluster/notifications/endpoints/webhook/chat
stored: { method: post, header: ["name=Content-Type,value=YXBwbGljYXRpb24vanNvbg=="], secret: [name=hook] }
writeOnly: [secrets]
someInputs: true
changes:
  - { set: { body: "é\n" }, stored: { body: w6kK, secret: [name=hook] } }
  - { set: { method: put, headers: { X-Tags: "a,b" } }, stored: { method: put, header: ["name=X-Tags,value=YSxi"] } }
  - { set: { secrets: null }, stored: { secret: null } }
