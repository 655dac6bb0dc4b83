resources:
  phone:
    type: proxmox:NotificationGotifyTarget
    properties:
      name: phone
      url: https://gotify.example.com
      token: change-this-password
  failures:
    type: proxmox:NotificationMatcher
    properties:
      name: failures
      severities: [warning, error]
      targets: ["${phone.name}"]
---
testedOn: simulator
privilege: Mapping.Modify
path: /cluster/notifications/matchers/failures
stored: { match-severity: ["error,warning"], target: [phone] }
changes:
  - set: { fields: [{ name: type, values: [vzdump, fencing] }, { name: hostname, regex: "^pve[12]$" }], times: ["mon..fri 8-17"] }
    stored: { match-field: ["exact:type=vzdump,fencing", "regex:hostname=^pve[12]$"], match-calendar: ["mon..fri 8-17"] }
  - { set: { mode: any, invert: true, enabled: false, comment: Paused }, stored: { mode: any, invert-match: 1, disable: 1, comment: Paused } }
  - { set: { severities: [info], targets: [mail-to-root] }, stored: { match-severity: [info], target: [mail-to-root] } }
  - { set: { name: problems }, replaces: true, path: /cluster/notifications/matchers/problems, stored: { target: [phone] } }
