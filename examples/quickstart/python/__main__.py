"""Clones the template tagged "template", configures the clone with a cloud-init snippet, and
exports the address that its guest agent reports."""

import json

import pulumi
import pulumi_proxmox_native as proxmox

ssh_key = pulumi.Config().get("sshKey", "")

templates = proxmox.get_virtual_machines(tags=["template"], template=True).virtual_machines
if not templates:
    raise pulumi.RunError('no VM template is tagged "template"')
template = templates[0]

user_data = proxmox.File(
    "user-data",
    node=template.node,
    storage="local",
    content_type=proxmox.FileType.SNIPPETS,
    file_name="quickstart-web.yaml",
    content=f"""#cloud-config
hostname: web
ssh_authorized_keys: [{json.dumps(ssh_key)}]
packages: [qemu-guest-agent]
runcmd: [systemctl start qemu-guest-agent]
""",
)

vm = proxmox.VirtualMachine(
    "web",
    node=template.node,
    clone={"vm_id": template.vm_id},
    cpu={"cores": 2, "type": "x86-64-v2-AES"},
    memory=2048,
    scsi_controller=proxmox.ScsiController.VIRTIO_SCSI_SINGLE,
    disks={"scsi0": {"size": "10G", "iothread": True, "discard": True}},
    networks={"net0": {"model": proxmox.NicModel.VIRTIO, "bridge": "vmbr0", "ipv4": "dhcp"}},
    cloud_init={"user_data_volume_id": user_data.volume_id},
    agent={"enabled": True},
    tags=["quickstart", "web"],
    wait_for={"ipv4": True},
)

pulumi.export("vmId", vm.vm_id)
pulumi.export("address", vm.ipv4_address)
