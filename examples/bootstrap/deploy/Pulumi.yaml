name: deploy
description: Clones a VM with the token that the bootstrap stack made.
runtime: yaml

config:
  bootstrapStack: { type: string }
  endpoint: { type: string }
  template: { type: string, default: ubuntu-template }
  bridge: { type: string, default: vmbr0 }

resources:
  bootstrap:
    type: pulumi:pulumi:StackReference
    properties:
      name: ${bootstrapStack}

  # The default provider takes only stack config, so a token that comes from an output needs one of its own.
  cluster:
    type: pulumi:providers:proxmox
    properties:
      endpoint: ${endpoint}
      apiToken: ${bootstrap.outputs["apiToken"]}

  app:
    type: proxmox:VirtualMachine
    properties:
      clone: { name: "${template}" }
      cpu: { cores: 2 }
      memory: 4096
      networks:
        net0: { bridge: "${bridge}", ipv4: dhcp }
      waitFor: { ipv4: true }
    options:
      provider: ${cluster}

outputs:
  address: ${app.ipv4Address}
