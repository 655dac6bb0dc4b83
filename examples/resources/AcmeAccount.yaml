resources:
  letsencrypt:
    type: proxmox:AcmeAccount
    properties:
      name: letsencrypt
      contacts: [admin@example.com]
      acceptTerms: true
---
testedOn: simulator
privilege: root@pam
root: true
path: /cluster/acme/account/letsencrypt
stored: { account: { contact: ["mailto:admin@example.com"] } }
needs: [acceptTerms]
writeOnly: [acceptTerms]
changes:
  - { set: { contacts: [a@example.com, b@example.com] }, stored: { account: { contact: ["mailto:a@example.com", "mailto:b@example.com"] } } }
  - set: { directoryUrl: "https://ca.example.com/acme", externalAccount: { keyId: one, hmacKey: c2VjcmV0 }, acceptTerms: true }
    replaces: true
    stored: { directory: "https://ca.example.com/acme", tos: null }
  - { set: { name: other }, replaces: true, path: /cluster/acme/account/other, stored: { account: { status: valid } } }
