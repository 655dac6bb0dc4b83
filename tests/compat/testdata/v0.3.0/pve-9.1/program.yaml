variables:
  sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq ops+ci@example.test
resources:
  ada:
    type: proxmox:User
    properties:
      email: ada@example.com
      expiresAt: "2033-05-18T05:33:20+02:00"
      firstName: Ada
      groups:
        - ${operators.name}
      lastName: Lovelace
      name: ada@pve
  admins:
    type: proxmox:FirewallIpSet
    properties:
      entries:
        - cidr: 192.0.2.0/24
          comment: Office
      name: admins
  audit:
    type: proxmox:Acl
    properties:
      group: ${operators.name}
      path: /storage
      propagate: false
      role: PVEAuditor
  backbone:
    type: proxmox:NetworkLayout
    properties:
      bonds:
        bond0:
          mode: active-backup
          ports:
            - eno2
            - eno3
      bridges:
        vmbr1:
          ports:
            - bond0
          vlanAware: true
      node: pve3
      vlans:
        vmbr1.10:
          ipv4: 203.0.113.13/24
  backbonePve1:
    type: proxmox:SdnOspfFabricNode
    properties:
      fabric: ${ring.name}
      interfaces:
        - name: ens3
      ipv4: 10.20.0.1
      node: pve1
  backups:
    type: proxmox:DirectoryStorage
    properties:
      contentTypes:
        - backup
      name: backups
      path: /srv/backups
      retention:
        keepLast: 3
        keepWeekly: 4
  bastion:
    type: proxmox:VirtualMachine
    properties:
      agent:
        enabled: true
      clone:
        vmId: 9000
      node: pve1
      vmId: 250
  beforeUpgrade:
    type: proxmox:Snapshot
    properties:
      description: The last release, with its data
      name: before-upgrade
      vmId: ${payroll.vmId}
  builder:
    type: proxmox:User
    properties:
      name: builder@pve
  bulk:
    type: proxmox:ZfsPool
    properties:
      disks:
        - /dev/disk/by-id/ata-DISK_sdb
        - /dev/disk/by-id/ata-DISK_sdc
      layout: mirror
      name: bulk
      node: pve1
  cephfs:
    type: proxmox:CephFsStorage
    properties:
      contentTypes:
        - vztmpl
        - backup
      name: cephfs
  chat:
    type: proxmox:NotificationWebhookTarget
    properties:
      body: '{"text": "{{ escape title }}"}'
      headers:
        Content-Type: application/json
      method: post
      name: chat
      secrets:
        hook: change-this-password
      url: https://chat.example.com/hooks/{{ secrets.hook }}
  cloudflare:
    type: proxmox:AcmeDnsPlugin
    properties:
      api: cf
      credentials:
        CF_Account_ID: "0123"
        CF_Token: change-this-password
      name: cloudflare
  cluster:
    type: proxmox:ClusterFirewall
    properties:
      enabled: true
      rules:
        - action: ACCEPT
          destinationPort: 22,8006
          direction: in
          protocol: tcp
          source: ${admins.reference}
        - action: ACCEPT
          direction: in
          macro: Ping
  corp:
    type: proxmox:LdapRealm
    properties:
      baseDn: dc=example,dc=com
      bindDn: cn=proxmox,dc=example,dc=com
      bindPassword: change-this-password
      mode: ldaps
      name: corp
      server: ldap.example.com
      usernameAttribute: uid
      verifyCertificate: true
  corp-nightly:
    type: proxmox:RealmSyncJob
    properties:
      name: corp-nightly
      realm: ${corp.name}
      schedule: "03:00"
      scope: both
  customerZone:
    type: proxmox:SdnQinqZone
    properties:
      bridge: vmbr0
      name: customer
      serviceVlan: 100
  data:
    type: proxmox:Volume
    properties:
      format: qcow2
      node: pve1
      size: 5G
      storage: ${local-disks.storage}
  databases:
    type: proxmox:HaRule
    properties:
      comment: The nodes with fast disks
      name: databases
      nodes:
        pve1: 1
        pve2: 1
      strict: true
      vmIds:
        - ${primary.vmId}
        - ${replica.vmId}
  db:
    type: proxmox:Container
    properties:
      features:
        nesting: true
      memory: 1024
      mounts:
        mp0:
          path: /data
          size: 10G
          storage: local-lvm
      networks:
        net0:
          bridge: vmbr0
          ipv4: dhcp
      node: pve1
      osTemplate: ${debian.volumeId}
      password:
        fn::secret: container-secret
      rootfs:
        size: 8G
        storage: local-lvm
      sshKeys:
        - ${sshKey}
      swap: 0
  debian:
    type: proxmox:Download
    properties:
      node: pve1
      storage: local
      url: https://images.example.com/debian-13-standard_amd64.tar.zst
  deployments:
    type: proxmox:ApiToken
    properties:
      comment: For the build server
      expiresAt: "2033-05-18T03:33:20Z"
      name: deployments
      privilegeSeparation: false
      user: ${builder.name}
  development:
    type: proxmox:Pool
    properties:
      comment: Guests that developers may break
      name: development
      storages:
        - ceph
      vmIds:
        - ${sandbox.vmId}
  dns:
    type: proxmox:Container
    properties:
      cpu:
        cores: 1
      features:
        nesting: true
      hostname: dns
      memory: 1024
      networks:
        net0:
          bridge: vmbr0
          ipv4: dhcp
      node: pve1
      onBoot: true
      osTemplate: ${debian.volumeId}
      rootfs:
        size: 8G
        storage: local-lvm
      vmId: 202
  enroll:
    type: proxmox:GuestCommand
    properties:
      command:
        - tee
        - /etc/role
      deleteCommand:
        - rm
        - -f
        - /etc/role
      stdin: bastion
      vmId: ${bastion.vmId}
  evpn:
    type: proxmox:SdnEvpnController
    properties:
      asn: 65000
      name: evpn
      peers:
        - 192.0.2.11
        - 192.0.2.12
        - 192.0.2.13
  failures:
    type: proxmox:NotificationMatcher
    properties:
      name: failures
      severities:
        - warning
        - error
      targets:
        - ${phone.name}
  fast-pool:
    type: proxmox:CephPool
    properties:
      autoscale: "on"
      name: fast
      replicas: 3
  gateway:
    type: pulumi:providers:proxmox
    properties:
      headers:
        X-Gateway-Key: gateway-secret
      previewChecks: true
  golden:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: "4"
          storage: ceph
      networks:
        net0:
          bridge: vmbr0
      node: pve1
      template: true
      vmId: 900
  gpu:
    type: proxmox:PciMapping
    properties:
      comment: For transcoding
      devices:
        - node: pve1
          path: "0000:03:00"
        - node: pve2
          path: "0000:03:00"
      name: gpu
  graphite:
    type: proxmox:GraphiteMetricServer
    properties:
      name: graphite
      port: 2003
      server: graphite.example.com
  greeting:
    type: proxmox:GuestFile
    properties:
      content: Managed by Pulumi
      mode: "0644"
      path: /etc/motd
      vmId: ${bastion.vmId}
  image:
    type: proxmox:Download
    properties:
      node: pve1
      storage: local
      url: https://images.invalid/signed.img?signature=url-secret
  imported:
    type: proxmox:VirtualMachine
    properties:
      bootOrder:
        - scsi0
      disks:
        scsi0:
          size: 8G
          storage: local-lvm
      memory: 512
      name: legacy
      networks:
        net0:
          bridge: vmbr0
          model: e1000
      node: pve1
      started: false
      vmId: 150
  influx:
    type: proxmox:InfluxDbMetricServer
    properties:
      bucket: proxmox
      name: influx
      port: 8086
      protocol: https
      server: influx.example.com
      token: change-this-password
  labSubnet:
    type: proxmox:SdnSubnet
    properties:
      cidr: 198.51.100.0/24
      dhcpRanges:
        - end: 198.51.100.199
          start: 198.51.100.100
      gateway: 198.51.100.1
      vnet: ${labVnet.name}
  labVnet:
    type: proxmox:SdnVnet
    properties:
      name: labnet
      zone: ${labZone.name}
  labZone:
    type: proxmox:SdnSimpleZone
    properties:
      dhcp: true
      ipam: pve
      name: lab
  lan:
    type: proxmox:Bridge
    properties:
      comment: LAN
      name: vmbr1
      node: pve1
      ports:
        - eno2
      vlanAware: true
      vlanIds:
        - "10"
        - 20-30
  letsencrypt:
    type: proxmox:AcmeAccount
    properties:
      acceptTerms: true
      contacts:
        - admin@example.com
      name: letsencrypt
    options:
      provider: ${root}
  local-disks:
    type: proxmox:StorageContent
    properties:
      contentType: images
      storage: local
  mail:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 8G
          storage: ${tank.name}
      node: pve1
      vmId: 242
  mail-copy:
    type: proxmox:ReplicationJob
    properties:
      schedule: '*/5'
      target: pve2
      vmId: ${mail.vmId}
  mail-to-admins:
    type: proxmox:NotificationSendmailTarget
    properties:
      name: mail-to-admins
      recipients:
        - admin@example.com
  media-directory:
    type: proxmox:DirectoryMapping
    properties:
      directories:
        - node: pve1
          path: /srv/media
        - node: pve2
          path: /mnt/media
      name: media
  mesh:
    type: proxmox:SdnOpenFabric
    properties:
      ipv4Prefix: 10.10.0.0/24
      name: mesh
  meshPve1:
    type: proxmox:SdnOpenFabricNode
    properties:
      fabric: ${mesh.name}
      interfaces:
        - name: ens1
        - name: ens2
      ipv4: 10.10.0.1
      node: pve1
  migration:
    type: proxmox:Vlan
    properties:
      comment: Migration traffic
      ipv4: 198.51.100.11/24
      name: eno4.40
      node: pve1
  nas:
    type: proxmox:NfsStorage
    properties:
      export: /export/pve
      mountOptions:
        - vers=4.2
      name: nas
      server: nas.example.com
  nas-entry:
    type: proxmox:NodeHostsEntry
    properties:
      address: 192.0.2.20
      names:
        - nas.example.com
        - nas
      node: pve1
  nightly:
    type: proxmox:BackupJob
    properties:
      name: nightly
      retention:
        keepDaily: 7
        keepMonthly: 6
      schedule: "02:00"
      storage: local
      vmIds:
        - ${wiki.vmId}
  no-enterprise:
    type: proxmox:NodeAptRepository
    properties:
      enabled: false
      name: enterprise
      node: pve1
  noble:
    type: proxmox:Download
    properties:
      checksum: 834af9cd766d1fd86eca156db7dff34c3713fbbc7f5507a3269be2a72d2d1820
      fileName: noble.qcow2
      node: pve1
      storage: local
      url: https://images.example.com/noble-server-cloudimg-amd64.img
  nodeFirewall:
    type: proxmox:NodeFirewall
    properties:
      inputLogLevel: info
      node: pve2
      rules:
        - action: ACCEPT
          comment: Metrics
          destinationPort: "9100"
          direction: in
          protocol: tcp
          source: 198.51.100.7
  nvme:
    type: proxmox:LvmThinStorage
    properties:
      name: nvme
      thinPool: data
      volumeGroup: nvme
  office:
    type: proxmox:FirewallAlias
    properties:
      cidr: 192.0.2.0/24
      comment: Second floor
      name: office
  officeShare:
    type: proxmox:CifsStorage
    properties:
      name: office
      password: change-this-password
      server: files.example.com
      share: pve
      username: proxmox
  officeZone:
    type: proxmox:SdnVlanZone
    properties:
      bridge: vmbr0
      name: office
  operator:
    type: proxmox:Role
    properties:
      name: Operator
      privileges:
        - VM.Audit
        - VM.PowerMgmt
    options:
      provider: ${gateway}
  operators:
    type: proxmox:Group
    properties:
      comment: People on call
      name: operators
  ops:
    type: proxmox:User
    properties:
      email: ops@example.test
      name: ops@pve
      password:
        fn::secret: user-secret
  options:
    type: proxmox:ClusterOptions
    properties:
      description: The lab in the basement
      keyboard: de
      migration:
        network: 198.51.100.0/24
        type: secure
      tags:
        colors:
          production: ff0000
  otel:
    type: proxmox:OpenTelemetryMetricServer
    properties:
      name: otel
      port: 4318
      resourceAttributes:
        site: lab
      server: otel.example.com
  overlayZone:
    type: proxmox:SdnVxlanZone
    properties:
      name: overlay
      peers:
        - 192.0.2.11
        - 192.0.2.12
        - 192.0.2.13
  payroll:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 8G
          storage: ceph
      node: pve1
      vmId: 240
  pbs:
    type: proxmox:PbsStorage
    properties:
      datastore: main
      name: pbs
      password: change-this-password
      server: pbs.example.com
      username: backup@pbs!pve
  phone:
    type: proxmox:NotificationGotifyTarget
    properties:
      name: phone
      token: change-this-password
      url: https://gotify.example.com
  placed:
    type: proxmox:VirtualMachine
    properties:
      clone:
        full: false
        vmId: ${golden.vmId}
      ha:
        nodes:
          pve2: 2
          pve3: 1
        state: started
      node: pve2
  power:
    type: proxmox:Role
    properties:
      name: PowerUser
      privileges:
        - VM.Audit
        - VM.Console
        - VM.PowerMgmt
  primary:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 8G
          storage: ceph
      ha:
        state: started
      node: pve1
      vmId: 221
  printers:
    type: proxmox:SdnVnet
    properties:
      alias: Printers (2nd floor)
      name: printers
      tag: 30
      zone: ${officeZone.name}
  pve1-dns:
    type: proxmox:NodeDns
    properties:
      node: pve1
      searchDomain: example.com
      servers:
        - 192.0.2.53
        - 192.0.2.54
  pve1-options:
    type: proxmox:NodeOptions
    properties:
      description: Top of the rack
      node: pve1
      startDelay: 30
  pve1-time:
    type: proxmox:NodeTimeZone
    properties:
      node: pve1
      timeZone: Europe/Vienna
  pve2-certificate:
    type: proxmox:AcmeCertificate
    properties:
      account: ${letsencrypt.name}
      domains:
        - name: pve2.example.com
          plugin: ${cloudflare.name}
      node: pve2
  pve3-certificate:
    type: proxmox:NodeCertificate
    properties:
      certificate:
        fn::readFile: pve3.pem
      node: pve3
      privateKey:
        fn::readFile: pve3.key
  records:
    type: proxmox:Volume
    properties:
      node: pve1
      size: 64G
      storage: local-lvm
    options:
      protect: true
  relay:
    type: proxmox:NotificationSmtpTarget
    properties:
      fromAddress: proxmox@example.com
      name: relay
      password: change-this-password
      recipients:
        - admin@example.com
      server: mail.example.com
      username: proxmox
  replica:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 8G
          storage: ceph
      ha:
        state: started
      node: pve2
      vmId: 222
  rich:
    type: proxmox:VirtualMachine
    properties:
      agent:
        enabled: true
      bios: ovmf
      cdroms:
        sata0:
          volumeId: ${tools.volumeId}
      cloudInit:
        dnsServers:
          - 127.0.0.53
        password:
          fn::secret: vm-secret
        sshKeys:
          - ${sshKey}
        user: ops
        vendorDataVolumeId: ${snippet.volumeId}
      cpu:
        cores: 2
        type: x86-64-v2-AES
      description: |-
        Zürich: 100%

        Second paragraph
      disks:
        scsi0:
          importFrom: ${image.volumeId}
          size: 20G
          ssd: true
          storage: local-lvm
        scsi1:
          volumeId: ${data.volumeId}
      efiDisk:
        storage: local-lvm
      machine: q35
      memory: 2048
      networks:
        net0:
          bridge: ${lan.name}
          gateway4: 127.20.0.1
          ipv4: 127.20.0.31/24
          vlan: 20
      node: pve1
      pool: ${development.name}
      tags:
        - web
        - Prod
      tpm:
        storage: local-lvm
  ring:
    type: proxmox:SdnOspfFabric
    properties:
      area: 0.0.0.0
      ipv4Prefix: 10.20.0.0/24
      name: backbone
  robot:
    type: proxmox:User
    properties:
      groups:
        - ${operators.name}
      name: robot@pve
  root:
    type: pulumi:providers:proxmox
    properties:
      apiToken: ""
      password:
        fn::secret: pvesim-root
      username: root@pam
  routedZone:
    type: proxmox:SdnEvpnZone
    properties:
      controller: ${evpn.name}
      exitNodes:
        - pve1
        - pve2
      name: routed
      vrfVni: 10000
  san:
    type: proxmox:IscsiStorage
    properties:
      name: san
      portal: san.example.com
      target: iqn.2026-01.com.example:pve
  sandbox:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 8G
          storage: ceph
      node: pve1
      vmId: 210
  seeded:
    type: proxmox:VirtualMachine
    properties:
      clone:
        name: ubuntu-template
      cloudInit:
        userData:
          fn::secret: |
            #cloud-config
            runcmd: [echo seed-secret]
      networks:
        net0:
          bridge: vmbr0
          ipv4: dhcp
        net1:
          bridge: vmbr0
          ipv4: dhcp
      node: pve1
      waitFor:
        ipv4: true
  snippet:
    type: proxmox:File
    properties:
      content:
        fn::secret: |
          #cloud-config
          runcmd: [echo snippet-secret]
      contentType: snippets
      fileName: secret.yaml
      node: pve1
      storage: local
  ssd:
    type: proxmox:RbdStorage
    properties:
      name: ssd
      pool: ssd
  sso:
    type: proxmox:OpenIdRealm
    properties:
      clientId: proxmox
      clientSecret: change-this-password
      createUsers: true
      issuerUrl: https://login.example.com/realms/lab
      name: sso
      usernameClaim: email
  tank:
    type: proxmox:ZfsStorage
    properties:
      name: tank
      pool: tank/guests
      sparse: true
  thick:
    type: proxmox:LvmStorage
    properties:
      name: thick
      volumeGroup: guests
  tools:
    type: proxmox:File
    properties:
      contentType: iso
      fileName: tools.iso
      node: pve1
      source:
        fn::stringAsset: an image
      storage: local
  trunk:
    type: proxmox:Bond
    properties:
      comment: To the core switch
      hashPolicy: layer3+4
      mode: 802.3ad
      name: bond0
      node: pve2
      ports:
        - eno2
        - eno3
  unfinished:
    type: proxmox:VirtualMachine
    properties:
      clone:
        vmId: 9000
      memory: 1024
      node: pve1
      vmId: 160
  uplink:
    type: proxmox:NetworkLayout
    properties:
      bonds:
        bond1:
          hashPolicy: layer3+4
          mode: 802.3ad
          ports:
            - eno1
            - eno4
      bridges:
        vmbr0:
          ports:
            - bond1
      node: pve2
  uplinkBgp:
    type: proxmox:SdnBgpController
    properties:
      asn: 65000
      ebgp: true
      name: bgppve1
      node: pve1
      peers:
        - 192.0.2.1
  vendor-data:
    type: proxmox:File
    properties:
      content: |
        #cloud-config
        packages: [qemu-guest-agent]
      contentType: snippets
      fileName: vendor.yaml
      node: pve1
      storage: local
  visitorRules:
    type: proxmox:VnetFirewall
    properties:
      enabled: true
      forwardPolicy: DROP
      rules:
        - action: ACCEPT
          direction: forward
          macro: HTTPS
      vnet: ${visitors.name}
  visitors:
    type: proxmox:SdnVnet
    properties:
      name: visitors
      tag: 40
      zone: ${officeZone.name}
  web:
    type: proxmox:VirtualMachine
    properties:
      clone:
        name: ubuntu-template
      cloudInit:
        user: ops
      cpu:
        cores: 2
      disks:
        scsi0:
          size: 20G
      memory: 4096
      name: web
      networks:
        net0:
          bridge: vmbr0
          ipv4: dhcp
      node: pve1
      tags:
        - production
      vmId: 201
      waitFor:
        ipv4: true
  webRules:
    type: proxmox:FirewallGroup
    properties:
      name: web
      rules:
        - action: DROP
          direction: in
          source: 203.0.113.0/24
        - action: ACCEPT
          direction: in
          macro: HTTPS
  wiki:
    type: proxmox:VirtualMachine
    properties:
      disks:
        scsi0:
          size: 8G
          storage: ceph
      node: pve1
      vmId: 241
  windows:
    type: proxmox:ActiveDirectoryRealm
    properties:
      domain: corp.example.com
      mode: ldaps
      name: windows
      server: dc1.corp.example.com
      verifyCertificate: true
  zigbee:
    type: proxmox:UsbMapping
    properties:
      devices:
        - node: pve1
          path: 2-1.4.3
      name: zigbee
outputs:
  address: ${rich.ipv4Address}
  apiToken: ${deployments.value}
  data: ${data.volumeId}
  webAddress: ${web.ipv4Address}
