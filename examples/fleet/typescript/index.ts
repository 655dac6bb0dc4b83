// Makes a VM for each row of the table in the stack's config. Changes reach the VMs of a role one at a time.
import * as pulumi from "@pulumi/pulumi";
import * as proxmox from "pulumi-proxmox-native";

interface Machine {
  name: string;
  role: string;
  address: string;
  cores: number;
  memory: number;
}

const installAgent = `#cloud-config
packages: [qemu-guest-agent]
runcmd: [systemctl start qemu-guest-agent]
`;

const config = new pulumi.Config();
const nodes = config.requireObject<string[]>("nodes");

const image = new proxmox.Download("image", { nodes, storage: "local", url: config.require("imageUrl") });

export const addresses: Record<string, pulumi.Output<string>> = {};
const hostKeys: pulumi.Output<string[]>[] = [];

for (const machine of config.requireObject<Machine[]>("machines")) {
  const vm = new proxmox.VirtualMachine(
    machine.name,
    {
      placement: { nodes, spread: machine.role },
      rollout: { group: machine.role },
      waitFor: { cloudInit: true, ssh: true, sshPort: config.getNumber("sshPort") ?? 22 },
      cpu: { cores: machine.cores },
      memory: machine.memory,
      disks: { scsi0: { storage: config.get("storage") ?? "ceph", size: "32G", importFrom: image.volumeId } },
      networks: {
        net0: { bridge: config.get("bridge") ?? "vmbr0", ipv4: machine.address, gateway4: config.require("gateway") },
      },
      agent: { enabled: true },
      cloudInit: { user: "ops", vendorData: installAgent },
      tags: ["swarm"],
      onBoot: true,
    },
    // A new image rebuilds the VM. The old one goes first, as the new one takes its address.
    { replaceOnChanges: ["disks.scsi0.importFrom"], deleteBeforeReplace: true },
  );
  // Unlike cloudInit.sshKeys, this changes without a restart.
  new proxmox.GuestFile(
    `${machine.name}-keys`,
    {
      vmId: vm.vmId,
      path: "/home/ops/.ssh/authorized_keys",
      content: config.requireObject<string[]>("sshKeys").join("\n") + "\n",
      owner: "ops",
      mode: "0600",
    },
    { deletedWith: vm },
  );
  new proxmox.GuestCommand(`${machine.name}-setup`, {
    vmId: vm.vmId,
    command: ["sh", "-e"],
    stdin: config.require("setupScript"),
  });
  addresses[machine.name] = vm.ipv4Address;
  hostKeys.push(vm.sshHostKeys);
}

export const knownHosts = pulumi.all(hostKeys).apply((lines) => lines.flat().join("\n"));
