resources:
  pve3-certificate:
    type: proxmox:NodeCertificate
    properties:
      node: pve3
      certificate: { fn::readFile: pve3.pem }
      privateKey: { fn::readFile: pve3.key }
---
testedOn: recordings
privilege: Sys.Modify
path: /nodes/pve3/certificates/info
stored: [{ filename: pveproxy-ssl.pem, subject: /CN=pve3.example.com }]
needs: [privateKey]
writeOnly: [privateKey]
changes:
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/certificates/info, stored: [{ subject: /CN=pve3.example.com }] }
  - { set: { certificate: /etc/ssl/pve3.pem }, refused: not a path }
  - { set: { privateKey: none }, refused: must be the key of the first certificate }
