resources:
  no-enterprise:
    type: proxmox:NodeAptRepository
    properties:
      node: pve1
      name: enterprise
      enabled: false
---
testedOn: simulator
privilege: Sys.Modify
path: /nodes/pve1/apt/repositories
stored: { standard-repos: [{ handle: enterprise, status: 0 }] }
adopts: true
destroyTrimmed: kept
permanent: true
changes:
  - { set: { enabled: true }, stored: { standard-repos: [{ handle: enterprise, status: 1 }] } }
  - set: { node: pve2, name: ceph-enterprise }
    replaces: true
    path: /nodes/pve2/apt/repositories
    stored: { files: [{ repositories: [{ Components: [enterprise], Enabled: 0 }] }] }
