"""Print, as JSON, what cloud-init makes of the NoCloud seed under the directory given."""

import json
import sys

from cloudinit import helpers, safeyaml, util
from cloudinit.config import schema
from cloudinit.distros import fetch, ug_util
from cloudinit.net import netplan, network_state
from cloudinit.sources import DataSourceNoCloud

# Only the seed may be read: not this machine's devices, firmware or kernel command line.
DataSourceNoCloud.dmi.read_dmi_data = lambda key: None
DataSourceNoCloud.load_cmdline_data = lambda *args: False

paths = helpers.Paths({"cloud_dir": sys.argv[1], "run_dir": sys.argv[1]})
system = {"datasource": {"NoCloud": {"fs_label": None}}, "default_user": {"name": "debian"}}
distro = fetch("debian")("debian", system, paths)
source = DataSourceNoCloud.DataSourceNoCloud(system, distro, paths)
if not source._get_data():
    sys.exit("cloud-init found no seed")

configs = [
    safeyaml.load(part.get_payload())
    for message in (source.get_userdata(), source.get_vendordata())
    for part in message.walk()
    if part.get_content_type() == "text/cloud-config"
]
for config in configs:
    schema.validate_cloudconfig_schema(config, strict=True)
merged = util.mergemanydict([*configs, {"users": ["default"]}])
default_name, default_settings = ug_util.extract_default(ug_util.normalize_users_groups(merged, distro)[0])

network = None
if source.network_config:
    state = network_state.parse_net_config_data(source.network_config, skip_broken=False)
    network = safeyaml.load(netplan.Renderer({"features": []})._render_content(state))["network"]["ethernets"]

json.dump(
    {
        "InstanceID": source.get_instance_id(),
        "FQDN": util.get_hostname_fqdn(merged, None)[1] if "fqdn" in merged else source.metadata["local-hostname"],
        "Keys": source.get_public_ssh_keys(),
        "User": default_name,
        "UserSettings": default_settings,
        "Config": merged,
        "UserData": util.decode_binary(source.userdata_raw),
        "VendorData": util.decode_binary(source.vendordata_raw),
        "Network": network,
    },
    sys.stdout,
)
