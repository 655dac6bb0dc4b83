// Clones a VM for each row of the table in the stack's config, and exports their addresses and SSH host keys.
import * as pulumi from "@pulumi/pulumi";
import * as proxmox from "pulumi-proxmox-native";

interface Machine {
  name: string;
  node: string;
  address: string;
  cores: number;
  memory: number;
}

const config = new pulumi.Config();

export const addresses: Record<string, pulumi.Output<string>> = {};
const hostKeys: pulumi.Output<string[]>[] = [];

for (const machine of config.requireObject<Machine[]>("machines")) {
  const vm = new proxmox.VirtualMachine(machine.name, {
    node: machine.node,
    clone: { name: config.get("template") ?? "ubuntu-template" },
    cpu: { cores: machine.cores },
    memory: machine.memory,
    disks: { scsi0: { storage: config.get("storage") ?? "ceph", size: "32G" } },
    networks: {
      net0: { bridge: config.get("bridge") ?? "vmbr0", ipv4: machine.address, gateway4: config.require("gateway") },
    },
    cloudInit: { user: "ops", sshKeys: config.requireObject<string[]>("sshKeys") },
    tags: ["swarm"],
    onBoot: true,
    // HA restarts the VM elsewhere if its node fails, and brings it back afterwards.
    ha: { state: "started", nodes: { [machine.node]: 1 } },
    waitFor: { ssh: true, sshPort: config.getNumber("sshPort") ?? 22 },
  });
  addresses[machine.name] = vm.ipv4Address;
  hostKeys.push(vm.sshHostKeys);
}

export const knownHosts = pulumi.all(hostKeys).apply((lines) => lines.flat().join("\n"));
