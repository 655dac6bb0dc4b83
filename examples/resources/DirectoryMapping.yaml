resources:
  media-directory:
    type: proxmox:DirectoryMapping
    properties:
      name: media
      directories:
        - { node: pve1, path: /srv/media }
        - { node: pve2, path: /mnt/media }
---
testedOn: daemons
privilege: Mapping.Modify
path: /cluster/mapping/dir/media
stored: { map: ["node=pve1,path=/srv/media", "node=pve2,path=/mnt/media"] }
changes:
  - { set: { comment: Films }, stored: { description: Films } }
  - { set: { directories: [{ node: pve3, path: /srv/films/ }] }, stored: { map: ["node=pve3,path=/srv/films"] } }
  - { set: { name: films }, replaces: true, path: /cluster/mapping/dir/films, stored: { map: ["path=/srv/media"] } }
  - { set: { directories: [{ node: pve1, path: /a }, { node: pve1, path: /b }] }, refused: listed twice }
