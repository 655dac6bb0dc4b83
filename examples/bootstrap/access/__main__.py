"""Makes a role, a user and an API token for other stacks to deploy with."""

import pulumi
import pulumi_proxmox_native as proxmox

config = pulumi.Config()

CLONE_AND_RUN_VMS = [
    "VM.Allocate",
    "VM.Audit",
    "VM.Clone",
    "VM.PowerMgmt",
    "VM.Config.CPU",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.Options",
    "Datastore.AllocateSpace",
    "SDN.Use",
]
# Each version refuses the other's privilege for asking the guest agent.
ask_agent = "VM.GuestAgent.Audit" if proxmox.get_version().major >= 9 else "VM.Monitor"

role = proxmox.Role(
    "deploy",
    name="Deploy",
    privileges=[*CLONE_AND_RUN_VMS, ask_agent, *config.get_object("extraPrivileges", [])],
)
user = proxmox.User("deploy", name=config.get("user", "deploy@pve"), comment="Managed by Pulumi")
proxmox.Acl("deploy", path="/", role=role.name, user=user.name)

token = proxmox.ApiToken(
    "deploy",
    user=user.name,
    name=config.get("tokenName", "pulumi"),
    # The user exists only for this token. With separation, the token would need a second Acl of its own.
    privilege_separation=False,
)

pulumi.export("tokenId", token.token_id)
pulumi.export("apiToken", token.value)
