// A firewalled DMZ in which each tenant has a web server on a vnet of its own.
import * as pulumi from "@pulumi/pulumi";
import * as proxmox from "pulumi-proxmox-native";

interface Tenant {
  name: string;
  vlan: number;
  network: string;
  gateway: string;
  address: string;
}

const config = new pulumi.Config();
const tenants = config.requireObject<Tenant[]>("tenants");

const admins = new proxmox.FirewallIpSet("admins", {
  name: "admins",
  entries: config.requireObject<string[]>("adminNetworks").map((cidr) => ({ cidr })),
});

const tenantNetworks = new proxmox.FirewallIpSet("tenants", {
  name: "tenants",
  entries: tenants.map((tenant) => ({ cidr: tenant.network, comment: tenant.name })),
});

// It goes on only if this machine can still connect afterwards.
const cluster = new proxmox.ClusterFirewall("cluster", {
  enabled: true,
  rules: [{ direction: "in", action: "ACCEPT", source: admins.reference, protocol: "tcp", destinationPort: "22,8006" }],
});

const web = new proxmox.FirewallGroup("web", {
  name: "web",
  rules: [
    { direction: "in", action: "DROP", source: tenantNetworks.reference, comment: "No tenant reaches another" },
    { direction: "in", action: "ACCEPT", macro: "HTTPS" },
    { direction: "in", action: "ACCEPT", macro: "SSH", source: admins.reference },
  ],
});

const zone = new proxmox.SdnVlanZone("dmz", { name: "dmz", bridge: config.get("bridge") ?? "vmbr0" });

const servers = tenants.map((tenant): [string, proxmox.VirtualMachine] => {
  const vnet = new proxmox.SdnVnet(tenant.name, { name: tenant.name, zone: zone.name, tag: tenant.vlan });
  const subnet = new proxmox.SdnSubnet(tenant.name, { vnet: vnet.name, cidr: tenant.network, gateway: tenant.gateway });
  const server = new proxmox.VirtualMachine(
    tenant.name,
    {
      clone: { name: config.get("template") ?? "ubuntu-template" },
      networks: { net0: { bridge: subnet.vnet, firewall: true, ipv4: tenant.address, gateway4: tenant.gateway } },
      firewall: { enabled: true, inputPolicy: "DROP", rules: [{ group: web.name }] },
    },
    // A guest is filtered only while the cluster's firewall is on.
    { dependsOn: cluster },
  );
  return [tenant.name, server];
});

export const vmIds = Object.fromEntries(servers.map(([name, server]) => [name, server.vmId]));
