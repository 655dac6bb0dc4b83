"""Clones a VM for each row of the table in the stack's config, and exports their addresses and SSH host keys."""

from itertools import chain
from typing import TypedDict

import pulumi
import pulumi_proxmox_native as proxmox


class Machine(TypedDict):
    name: str
    node: str
    address: str
    cores: int
    memory: int


config = pulumi.Config()
machines: list[Machine] = config.require_object("machines")

vms: dict[str, proxmox.VirtualMachine] = {}
for machine in machines:
    vms[machine["name"]] = proxmox.VirtualMachine(
        machine["name"],
        node=machine["node"],
        clone={"name": config.get("template", "ubuntu-template")},
        cpu={"cores": machine["cores"]},
        memory=machine["memory"],
        disks={"scsi0": {"storage": config.get("storage", "ceph"), "size": "32G"}},
        networks={
            "net0": {
                "bridge": config.get("bridge", "vmbr0"),
                "ipv4": machine["address"],
                "gateway4": config.require("gateway"),
            }
        },
        cloud_init={"user": "ops", "ssh_keys": config.require_object("sshKeys")},
        tags=["swarm"],
        on_boot=True,
        # HA restarts the VM elsewhere if its node fails, and brings it back afterwards.
        ha={"state": proxmox.HaState.STARTED, "nodes": {machine["node"]: 1}},
        wait_for={"ssh": True, "ssh_port": config.get_int("sshPort", 22)},
    )

host_keys = pulumi.Output.all(*(vm.ssh_host_keys for vm in vms.values()))

pulumi.export("addresses", {name: vm.ipv4_address for name, vm in vms.items()})
pulumi.export("knownHosts", host_keys.apply(lambda lines: "\n".join(chain(*lines))))
