resources:
  fast-pool:
    type: proxmox:CephPool
    properties:
      name: fast
      replicas: 3
      autoscale: "on"
---
testedOn: simulator
privilege: Sys.Modify
path: /nodes/pve1/ceph/pool/fast/status
stored: { size: 3, pg_autoscale_mode: "on" }
someInputs: true
changes:
  - set: { minPgCount: 16, targetSize: 2T, targetSizeRatio: 0.5 }
    stored: { pg_num_min: 16, target_size: 2199023255552, target_size_ratio: 0.5 }
  - { set: { replicas: 5 }, stored: { size: 5, min_size: 2 } }
  - { set: { minReplicas: 4 }, refused: must not be above replicas }
  - { set: { name: quick }, replaces: true, path: /nodes/pve1/ceph/pool/quick/status, stored: { size: 3 } }
