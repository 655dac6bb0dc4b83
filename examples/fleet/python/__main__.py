"""Makes a VM for each row of the table in the stack's config. Changes reach the VMs of a role one at a time."""

from itertools import chain
from typing import TypedDict

import pulumi
import pulumi_proxmox_native as proxmox


class Machine(TypedDict):
    name: str
    role: str
    address: str
    cores: int
    memory: int


INSTALL_AGENT = """#cloud-config
packages: [qemu-guest-agent]
runcmd: [systemctl start qemu-guest-agent]
"""

config = pulumi.Config()
nodes: list[str] = config.require_object("nodes")
machines: list[Machine] = config.require_object("machines")

image = proxmox.Download("image", nodes=nodes, storage="local", url=config.require("imageUrl"))

vms: dict[str, proxmox.VirtualMachine] = {}
for machine in machines:
    name = machine["name"]
    vm = vms[name] = proxmox.VirtualMachine(
        name,
        placement={"nodes": nodes, "spread": machine["role"]},
        rollout={"group": machine["role"]},
        wait_for={"cloud_init": True, "ssh": True, "ssh_port": config.get_int("sshPort", 22)},
        cpu={"cores": machine["cores"]},
        memory=machine["memory"],
        disks={"scsi0": {"storage": config.get("storage", "ceph"), "size": "32G", "import_from": image.volume_id}},
        networks={
            "net0": {
                "bridge": config.get("bridge", "vmbr0"),
                "ipv4": machine["address"],
                "gateway4": config.require("gateway"),
            }
        },
        agent={"enabled": True},
        cloud_init={"user": "ops", "vendor_data": INSTALL_AGENT},
        tags=["swarm"],
        on_boot=True,
        # A new image rebuilds the VM. The old one goes first, as the new one takes its address.
        opts=pulumi.ResourceOptions(replace_on_changes=["disks.scsi0.importFrom"], delete_before_replace=True),
    )
    # Unlike cloud_init's ssh_keys, this changes without a restart.
    proxmox.GuestFile(
        f"{name}-keys",
        vm_id=vm.vm_id,
        path="/home/ops/.ssh/authorized_keys",
        content="\n".join(config.require_object("sshKeys")) + "\n",
        owner="ops",
        mode="0600",
        opts=pulumi.ResourceOptions(deleted_with=vm),
    )
    proxmox.GuestCommand(f"{name}-setup", vm_id=vm.vm_id, command=["sh", "-e"], stdin=config.require("setupScript"))

host_keys = pulumi.Output.all(*(vm.ssh_host_keys for vm in vms.values()))

pulumi.export("addresses", {name: vm.ipv4_address for name, vm in vms.items()})
pulumi.export("knownHosts", host_keys.apply(lambda lines: "\n".join(chain(*lines))))
