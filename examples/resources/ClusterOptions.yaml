resources:
  options:
    type: proxmox:ClusterOptions
    properties:
      description: The lab in the basement
      keyboard: de
      migration: { type: secure, network: 198.51.100.0/24 }
      tags:
        colors: { production: ff0000 }
---
testedOn: daemons
privilege: Sys.Modify
path: /cluster/options
stored: { keyboard: de, migration: { network: 198.51.100.0/24 }, tag-style: { color-map: "production:ff0000" } }
adopts: true
destroyTrimmed: kept
changes:
  - set: { language: en, console: xtermjs, emailFrom: pve@example.com, httpProxy: "http://proxy.example.com:3128/", maxWorkers: 2 }
    stored: { language: en, console: xtermjs, email_from: pve@example.com, http_proxy: "http://proxy.example.com:3128/", max_workers: 2 }
  - { set: { description: "Two\nlines", keyboard: en-us }, stored: { description: "Two\nlines", keyboard: en-us } }
  - set: { macPrefix: "02:AB", lowestVmId: 1000, vmIdLimit: 2000, bandwidthLimits: { clone: 100 } }
    stored: { mac_prefix: "02:AB", next-id: { lower: 1000, upper: 2000 }, bwlimit: clone=100 }
  - set: { haShutdownPolicy: migrate, haScheduler: static, haRebalanceOnStart: true }
    stored: { ha: { shutdown_policy: migrate }, crs: { ha: static, ha-rebalance-on-start: 1 } }
  - { set: { migration: { type: insecure } }, stored: { migration: { type: insecure, network: 198.51.100.0/24 } } }
  - set: { tags: { caseSensitive: true, registered: [backup], userAccess: list, userTags: [web, dev] } }
    stored: { tag-style: { case-sensitive: 1 }, registered-tags: [backup], user-tag-access: { user-allow-list: [web, dev] } }
  - { set: { replication: { type: plain } }, refused: secure|insecure }
