// The program under test: a web server on each of two nodes.
import * as proxmox from "pulumi-proxmox-native";

const template = 9000;

export async function program(): Promise<Record<string, unknown>> {
  const servers = ["pve1", "pve2"].map(
    (node) => new proxmox.VirtualMachine(`web-${node}`, { node, clone: { vmId: template }, tags: ["web"] }),
  );
  return { nodes: servers.map((server) => server.currentNode) };
}
