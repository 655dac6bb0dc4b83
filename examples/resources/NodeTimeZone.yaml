resources:
  pve1-time:
    type: proxmox:NodeTimeZone
    properties:
      node: pve1
      timeZone: Europe/Vienna
---
testedOn: recordings
privilege: Sys.Modify
path: /nodes/pve1/time
stored: { timezone: Europe/Vienna }
adopts: true
destroyTrimmed: kept
permanent: true
changes:
  - { set: { timeZone: America/Argentina/Buenos_Aires }, stored: { timezone: America/Argentina/Buenos_Aires } }
  - { set: { node: pve2 }, replaces: true, path: /nodes/pve2/time, stored: { timezone: Europe/Vienna } }
