"""Deploys the program to a simulated cluster through the real engine and provider."""

import json
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pulumi
import pulumi_proxmox_native as proxmox
import pytest
from program import declare_servers
from pulumi import automation

Cluster = dict[str, str]


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    """The variables that a new simulator prints."""
    with subprocess.Popen(["pvesim", "--json", "--no-ssh"], stdout=subprocess.PIPE) as simulator:
        assert simulator.stdout
        yield json.loads(simulator.stdout.readline())
        simulator.terminate()


def control(cluster: Cluster, method: str, path: str, /, **body: object) -> dict[str, object]:
    request = urllib.request.Request(cluster["PVESIM_CONTROL"] + path, json.dumps(body).encode(), method=method)
    with urllib.request.urlopen(request) as response:
        return dict(json.load(response))


@pytest.fixture
def stack(cluster: Cluster, tmp_path: Path) -> automation.Stack:
    def program() -> None:
        pulumi.export("ids", [server.vm_id for server in declare_servers()])
        pulumi.export("found", proxmox.get_virtual_machines_output(tags=["web"]).virtual_machines.apply(len))

    env = {**cluster, "PULUMI_BACKEND_URL": tmp_path.as_uri(), "PULUMI_CONFIG_PASSPHRASE": "test"}
    return automation.create_stack("test", "web", program, opts=automation.LocalWorkspaceOptions(env_vars=env))


def test_a_lost_reply_makes_no_second_server(cluster: Cluster, stack: automation.Stack) -> None:
    fault = control(cluster, "POST", "/faults", kind="reply-lost", method="POST", path="*/clone")

    stack.up()

    assert control(cluster, "GET", f"/faults/{fault['id']}") == {"hits": 1}
    assert stack.up().outputs["found"].value == 2


def test_a_lost_node_loses_no_server(cluster: Cluster, stack: automation.Stack) -> None:
    ids = stack.up().outputs["ids"].value

    control(cluster, "POST", "/nodes/pve2/down")
    stack.refresh()
    control(cluster, "POST", "/nodes/pve2/up")

    assert stack.up(expect_no_changes=True).outputs["ids"].value == ids
