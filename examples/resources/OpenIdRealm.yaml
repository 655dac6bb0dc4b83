resources:
  sso:
    type: proxmox:OpenIdRealm
    properties:
      name: sso
      issuerUrl: https://login.example.com/realms/lab
      clientId: proxmox
      clientSecret: change-this-password
      usernameClaim: email
      createUsers: true
---
testedOn: daemons
privilege: Realm.Allocate
path: /access/domains/sso
stored: { type: openid, client-id: proxmox, client-key: change-this-password, username-claim: email, autocreate: 1 }
needs: [usernameClaim]
changes:
  - set: { comment: Staff, isDefault: true, scopes: [openid, groups], prompt: login, acrValues: [gold, basic], queryUserInfo: false }
    stored: { comment: Staff, default: 1, scopes: groups openid, prompt: login, acr-values: "gold,basic", query-userinfo: 0 }
  - set: { groupsClaim: groups, createGroups: true, overwriteGroups: true }
    stored: { groups-claim: groups, groups-autocreate: 1, groups-overwrite: 1 }
  - set: { issuerUrl: "https://id.example.com", clientId: pve, clientSecret: rotated, createUsers: false }
    stored: { issuer-url: "https://id.example.com", client-id: pve, client-key: rotated, autocreate: 0 }
  - { set: { usernameClaim: upn }, replaces: true, stored: { username-claim: upn } }
  - { set: { name: login }, replaces: true, path: /access/domains/login, stored: { type: openid } }
