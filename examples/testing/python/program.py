"""The program under test: a web server on each of two nodes."""

import pulumi_proxmox_native as proxmox

TEMPLATE = 9000


def declare_servers() -> list[proxmox.VirtualMachine]:
    return [
        proxmox.VirtualMachine(f"web-{node}", node=node, clone={"vm_id": TEMPLATE}, tags=["web"])
        for node in ("pve1", "pve2")
    ]
