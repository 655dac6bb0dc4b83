"""Drives the simulator with proxmoxer, a client that knows only real Proxmox, and prints what it saw."""

import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit

from proxmoxer import AuthenticationError, ProxmoxAPI, ResourceException
from proxmoxer.tools import Tasks


def connect(**login: str) -> ProxmoxAPI:
    endpoint = urlsplit(os.environ["ENDPOINT"])
    return ProxmoxAPI(endpoint.hostname, port=endpoint.port, verify_ssl=os.environ["CA_FILE"], **login)


def finish(api: ProxmoxAPI, upid: str) -> str:
    return str(Tasks.blocking_status(api, upid, timeout=120, polling_interval=0.05)["exitstatus"])


def main() -> None:
    token_id, secret = os.environ["API_TOKEN"].split("=")
    user, token_name = token_id.split("!")
    api = connect(user=user, token_name=token_name, token_value=secret)
    root = connect(user="root@pam", password=os.environ["ROOT_PASSWORD"])
    seen: dict[str, Any] = {"release": api.version.get()["release"]}
    seen["nodes"] = sorted(node["node"] for node in api.nodes.get())

    node = api.nodes("pve1")
    vm = node.qemu(200)
    seen["clone"] = finish(api, node.qemu(9000).clone.post(newid=200, name="by-proxmoxer", full=1))
    root.nodes("pve1").qemu(200).config.put(cores=3, description="50% & more")
    seen["start"] = finish(api, vm.status.start.post())
    seen["status"] = vm.status.current.get()["status"]
    seen["cores"] = vm.config.get()["cores"]

    with open(sys.argv[1], "rb") as image:
        seen["upload"] = finish(api, node.storage("local").upload.post(content="iso", filename=image))
    seen["uploaded"] = [
        file["size"]
        for file in node.storage("local").content.get(content="iso")
        if file["volid"] == "local:iso/seed.iso"
    ]

    try:
        vm.config.put(cores="many")
    except ResourceException as error:
        seen["badValue"] = [error.status_code, sorted(error.errors)]
    try:
        connect(user="root@pam", password="wrong")
    except AuthenticationError:
        seen["wrongPassword"] = "refused"

    print(json.dumps(seen))


if __name__ == "__main__":
    main()
