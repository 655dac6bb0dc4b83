resources:
  letsencrypt:
    type: proxmox:AcmeAccount
    properties:
      name: letsencrypt
      contacts: [admin@example.com]
      acceptTerms: true
  cloudflare:
    type: proxmox:AcmeDnsPlugin
    properties:
      name: cloudflare
      api: cf
      credentials: { CF_Account_ID: "0123", CF_Token: change-this-password }
  pve2-certificate:
    type: proxmox:AcmeCertificate
    properties:
      node: pve2
      account: ${letsencrypt.name}
      domains:
        - { name: pve2.example.com, plugin: "${cloudflare.name}" }
---
testedOn: simulator
privilege: Sys.Modify
root: true
path: /nodes/pve2/certificates/info
stored: [{ filename: pveproxy-ssl.pem, san: [pve2.example.com] }]
needs: [account]
someInputs: true
changes:
  - { set: { domains: [{ name: a.example.com }, { name: b.example.com }] }, stored: [{ san: [a.example.com, b.example.com] }] }
  - { set: { node: pve3 }, replaces: true, path: /nodes/pve3/certificates/info, stored: [{ san: [pve2.example.com] }] }
