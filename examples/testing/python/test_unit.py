"""Checks what the program declares. Pulumi's mocks stand in for the provider."""

from typing import Any

import pulumi
from program import declare_servers


class Echo(pulumi.runtime.Mocks):
    def new_resource(self, args: pulumi.runtime.MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
        return args.name, args.inputs

    def call(self, args: pulumi.runtime.MockCallArgs) -> tuple[dict[str, Any], None]:
        return {}, None


@pulumi.runtime.test
def test_no_two_servers_share_a_node() -> pulumi.Output[None]:
    pulumi.runtime.set_mocks(Echo())

    def check(nodes: list[str | None]) -> None:
        assert len(set(nodes)) == len(nodes) == 2

    return pulumi.Output.all(*(server.node for server in declare_servers())).apply(check)
