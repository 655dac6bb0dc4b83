// Clones the template tagged "template", configures the clone with a cloud-init snippet, and
// exports the address that its guest agent reports.
import * as pulumi from "@pulumi/pulumi";
import * as proxmox from "pulumi-proxmox-native";

const sshKey = new pulumi.Config().get("sshKey") ?? "";

const template = proxmox.getVirtualMachinesOutput({ tags: ["template"], template: true }).apply((found) => {
  if (found.virtualMachines.length === 0) {
    throw new Error('no VM template is tagged "template"');
  }
  return found.virtualMachines[0];
});

const userData = new proxmox.File("user-data", {
  node: template.node,
  storage: "local",
  contentType: "snippets",
  fileName: "quickstart-web.yaml",
  content: `#cloud-config
hostname: web
ssh_authorized_keys: [${JSON.stringify(sshKey)}]
packages: [qemu-guest-agent]
runcmd: [systemctl start qemu-guest-agent]
`,
});

const vm = new proxmox.VirtualMachine("web", {
  node: template.node,
  clone: { vmId: template.vmId },
  cpu: { cores: 2, type: "x86-64-v2-AES" },
  memory: 2048,
  scsiController: "virtio-scsi-single",
  disks: { scsi0: { size: "10G", iothread: true, discard: true } },
  networks: { net0: { model: "virtio", bridge: "vmbr0", ipv4: "dhcp" } },
  cloudInit: { userDataVolumeId: userData.volumeId },
  agent: { enabled: true },
  tags: ["quickstart", "web"],
  waitFor: { ipv4: true },
});

export const vmId = vm.vmId;
export const address = vm.ipv4Address;
