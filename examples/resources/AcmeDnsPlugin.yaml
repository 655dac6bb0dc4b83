resources:
  cloudflare:
    type: proxmox:AcmeDnsPlugin
    properties:
      name: cloudflare
      api: cf
      credentials: { CF_Account_ID: "0123", CF_Token: change-this-password }
---
testedOn: simulator
privilege: Sys.Modify
path: /cluster/acme/plugins/cloudflare
stored: { api: cf, data: "CF_Account_ID=0123\nCF_Token=change-this-password" }
changes:
  - { set: { validationDelay: 120, nodes: [pve1], enabled: false }, stored: { validation-delay: 120, nodes: pve1, disable: 1 } }
  - { set: { api: aws, credentials: { CF_Token: "a=b\n" } }, stored: { api: aws, data: "CF_Account_ID=0123\nCF_Token=a=b" } }
  - { set: { name: dns }, replaces: true, path: /cluster/acme/plugins/dns, stored: { api: cf } }
