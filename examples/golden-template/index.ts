// Builds a VM template from a cloud image, and a clone that installs the guest agent.
import * as pulumi from "@pulumi/pulumi";
import * as proxmox from "pulumi-proxmox-native";

const config = new pulumi.Config();
const node = config.require("node");

// A fresh "local" takes no disk images.
const diskImages = new proxmox.StorageContent("disk-images", { storage: "local", contentType: "import" });

const image = new proxmox.Download("cloud-image", {
  node,
  storage: diskImages.storage,
  url: config.require("imageUrl"),
  checksum: config.get("imageChecksum"),
});

// The template never boots, so no two clones share a machine id or an SSH host key.
const template = new proxmox.VirtualMachine(
  "template",
  {
    node,
    name: config.get("templateName") ?? "ubuntu-template",
    template: true,
    tags: ["template"],
    osType: "l26",
    cpu: { cores: 2, type: "x86-64-v2-AES" },
    memory: 2048,
    disks: {
      scsi0: { storage: config.get("storage") ?? "local-lvm", importFrom: image.volumeId, iothread: true, discard: true },
    },
    networks: { net0: { bridge: config.get("bridge") ?? "vmbr0", ipv4: "dhcp" } },
    cloudInit: { user: "ops" },
    agent: { enabled: true },
  },
  // A new image rebuilds the template. Its full clones stay as they are.
  { replaceOnChanges: ["disks.scsi0.importFrom"] },
);

// Cloud images come without the agent. Vendor-data installs it, and leaves user, keys and hostname to their own inputs.
const installAgent = `#cloud-config
packages: [qemu-guest-agent]
runcmd: [systemctl start qemu-guest-agent]
`;

const firstClone = new proxmox.VirtualMachine("first-clone", {
  clone: { vmId: template.vmId },
  disks: { scsi0: { size: "10G" } },
  tags: ["example"],
  cloudInit: { sshKeys: config.requireObject<string[]>("sshKeys"), vendorData: installAgent },
  // Only the agent can report a DHCP address, so this wait shows that it runs.
  waitFor: { ipv4: true, timeout: "10m" },
});

export const templateId = template.vmId;
export const templateName = template.name;
export const cloneAddress = firstClone.ipv4Address;
