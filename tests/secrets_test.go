package tests

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

type schemaProperty struct {
	Secret                      bool
	Ref                         string `json:"$ref"`
	Items, AdditionalProperties *schemaProperty
}

type schemaObject struct{ Properties, InputProperties, Variables map[string]schemaProperty }

// secretInputs lists what the schema calls secret, such as config.ssh.password and User.password.
func secretInputs(t *testing.T) (paths []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(engine.Root(), "schema.json"))
	require.NoError(t, err)
	var schema struct {
		Config           schemaObject
		Resources, Types map[string]schemaObject
		Functions        map[string]struct{ Inputs schemaObject }
	}
	require.NoError(t, json.Unmarshal(text, &schema))
	var walk func(string, map[string]schemaProperty)
	walk = func(path string, properties map[string]schemaProperty) {
		for name, property := range properties {
			if property.Secret {
				paths = append(paths, strings.TrimPrefix(path, "proxmox:index:")+"."+name)
			}
			for _, held := range []*schemaProperty{&property, property.Items, property.AdditionalProperties} {
				if held != nil {
					walk(path+"."+name, schema.Types[strings.TrimPrefix(held.Ref, "#/types/")].Properties)
				}
			}
		}
	}
	walk("config", schema.Config.Variables)
	for token, resource := range schema.Resources {
		walk(token, resource.InputProperties)
	}
	for token, function := range schema.Functions {
		walk(token, function.Inputs.Properties)
	}
	return paths
}

// Each secret reaches its input through stack config of the same name, less the dots.
const secretiveProgram = `config:
  configpassword: {type: string, secret: true}
  configtotpSecret: {type: string, secret: true}
  UserPassword: {type: string, secret: true}
  VmPassword: {type: string, secret: true}
  ContainerPassword: {type: string, secret: true}
  CephFsKeyring: {type: string, secret: true}
  RbdKeyring: {type: string, secret: true}
  CifsPassword: {type: string, secret: true}
  PbsPassword: {type: string, secret: true}
  PbsKey: {type: string, secret: true}
  Proxy: {type: string, secret: true}
  Ldap: {type: string, secret: true}
  Ad: {type: string, secret: true}
  OpenId: {type: string, secret: true}
  TlsKey: {type: string, secret: true}
  Hmac: {type: string, secret: true}
  Dns: {type: string, secret: true}
  Smtp: {type: string, secret: true}
  Gotify: {type: string, secret: true}
  Hook: {type: string, secret: true}
  Influx: {type: string, secret: true}
  Otel: {type: string, secret: true}
  certificate: {type: string}
resources:
  login:
    type: pulumi:providers:proxmox
    properties: {apiToken: "", username: admin@pve, password: "${configpassword}", totpSecret: "${configtotpSecret}"}
  user:
    type: proxmox:User
    properties: {name: app@pve, password: "${UserPassword}"}
    options: {provider: "${login}"}
  token:
    type: proxmox:ApiToken
    properties: {user: "${user.name}", name: app}
  vm:
    type: proxmox:VirtualMachine
    properties: {clone: {vmId: 9000}, cloudInit: {password: "${VmPassword}"}}
  seeded:
    type: proxmox:VirtualMachine
    properties: {clone: {vmId: 9000}, cloudInit: {password: "${VmPassword}", userData: "#cloud-config\n"}}
  container:
    type: proxmox:Container
    properties: {osTemplate: "local:vztmpl/debian-12.tar.zst", rootfs: {storage: local-lvm, size: 2G}, password: "${ContainerPassword}"}
  snippet:
    type: proxmox:File
    properties: {node: pve1, storage: local, contentType: snippets, fileName: a.yaml, content: "${VmPassword}"}
  cephfs:
    type: proxmox:CephFsStorage
    properties: {name: cephfs, monitors: [127.0.0.1], keyring: "${CephFsKeyring}"}
    options: {dependsOn: ["${pbs}"]}
  rbd:
    type: proxmox:RbdStorage
    properties: {name: rbd, pool: rbd, monitors: [127.0.0.1], keyring: "${RbdKeyring}"}
    options: {dependsOn: ["${pbs}"]}
  cifs:
    type: proxmox:CifsStorage
    properties: {name: cifs, server: 127.0.0.1, share: pve, username: app, password: "${CifsPassword}"}
    options: {dependsOn: ["${pbs}"]}
  pbs:
    type: proxmox:PbsStorage
    properties: {name: pbs, server: 127.0.0.1, datastore: main, username: app@pbs, password: "${PbsPassword}",
      encryptionKey: {fn::toJSON: "${PbsKey}"}}
  root:
    type: pulumi:providers:proxmox
    properties: {apiToken: "", username: root@pam, password: pvesim-root}
  acme:
    type: proxmox:AcmeAccount
    properties: {name: ca, contacts: [ops@example.com], acceptTerms: true, externalAccount: {keyId: ours, hmacKey: "${Hmac}"}}
    options: {provider: "${root}"}
  dns: {type: proxmox:AcmeDnsPlugin, properties: {name: dns, api: cf, credentials: {CF_Token: "${Dns}"}}}
  tls: {type: proxmox:NodeCertificate, properties: {node: pve3, certificate: "${certificate}", privateKey: "${TlsKey}"}}
  options: {type: proxmox:ClusterOptions, properties: {httpProxy: "${Proxy}"}}
  ldap:
    type: proxmox:LdapRealm
    properties: {name: ldap, server: 127.0.0.1, baseDn: dc=a, usernameAttribute: uid, bindDn: cn=b, bindPassword: "${Ldap}"}
  ad: {type: proxmox:ActiveDirectoryRealm, properties: {name: ad, server: 127.0.0.1, domain: a.test, bindDn: cn=b, bindPassword: "${Ad}"}}
  sso: {type: proxmox:OpenIdRealm, properties: {name: sso, issuerUrl: "https://127.0.0.1", clientId: pve, clientSecret: "${OpenId}"}}
  smtp:
    type: proxmox:NotificationSmtpTarget
    properties: {name: smtp, server: 127.0.0.1, fromAddress: a@example.com, recipients: [b@example.com], username: a, password: "${Smtp}"}
  gotify: {type: proxmox:NotificationGotifyTarget, properties: {name: gotify, url: "https://127.0.0.1", token: "${Gotify}"}}
  hook: {type: proxmox:NotificationWebhookTarget, properties: {name: hook, url: "https://127.0.0.1", method: post, secrets: {a: "${Hook}"}}}
  influx: {type: proxmox:InfluxDbMetricServer, properties: {name: db, server: 127.0.0.1, port: 8086, protocol: http, token: "${Influx}"}}
  otel: {type: proxmox:OpenTelemetryMetricServer, properties: {name: otel, server: 127.0.0.1, port: 4318, headers: {Key: "${Otel}"}}}
  inside: {type: proxmox:GuestFile, properties: {vmId: "${container.vmId}", path: /etc/token, content: "${VmPassword}"}}
  echo: {type: proxmox:GuestCommand, properties: {vmId: "${container.vmId}", command: [cat], stdin: "${VmPassword}"}}
outputs: {token: "${token.value}"}`

func lockedKey(t *testing.T, passphrase string) string {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block))
}

func TestNoSecretReachesLogsErrorsPreviewsOrState(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	files, err := example.Files()
	require.NoError(t, err)
	planted := map[string]struct{ key, value string }{
		"config.apiToken":                     {"proxmox:apiToken", sim.APIToken()},
		"config.password":                     {"configpassword", "planted-login"},
		"config.totpSecret":                   {"configtotpSecret", "PLANTEDTOTPSECRETPLANTEDTOTPSECR"},
		"config.otp":                          {"proxmox:otp", "918273"},
		"config.headers":                      {"proxmox:headers.X-Gateway-Key", "planted-header"},
		"config.ssh.password":                 {"proxmox:ssh.password", "planted-ssh"},
		"config.ssh.passphrase":               {"proxmox:ssh.passphrase", "planted-passphrase"},
		"config.ssh.privateKey":               {"proxmox:ssh.privateKey", lockedKey(t, "planted-passphrase")},
		"User.password":                       {"UserPassword", "planted-user"},
		"VirtualMachine.cloudInit.password":   {"VmPassword", "planted-vm"},
		"Container.password":                  {"ContainerPassword", "planted-container"},
		"CephFsStorage.keyring":               {"CephFsKeyring", "planted-cephfs"},
		"RbdStorage.keyring":                  {"RbdKeyring", "[client.admin]\n\tkey = planted-rbd\n"},
		"CifsStorage.password":                {"CifsPassword", "planted-cifs"},
		"PbsStorage.password":                 {"PbsPassword", "planted-pbs"},
		"PbsStorage.encryptionKey":            {"PbsKey", `{"data":"planted-key"}`},
		"ClusterOptions.httpProxy":            {"Proxy", "http://ops:planted-proxy@127.0.0.1:3128"},
		"LdapRealm.bindPassword":              {"Ldap", "planted-ldap"},
		"ActiveDirectoryRealm.bindPassword":   {"Ad", "planted-ad"},
		"OpenIdRealm.clientSecret":            {"OpenId", "planted-openid"},
		"NodeCertificate.privateKey":          {"TlsKey", files["pve3.key"]},
		"AcmeAccount.externalAccount.hmacKey": {"Hmac", "planted-hmac"},
		"AcmeDnsPlugin.credentials":           {"Dns", "planted-dns"},
		"NotificationSmtpTarget.password":     {"Smtp", "planted-smtp"},
		"NotificationGotifyTarget.token":      {"Gotify", "planted-gotify"},
		"NotificationWebhookTarget.secrets":   {"Hook", "planted-hook"},
		"InfluxDbMetricServer.token":          {"Influx", "planted-influx"},
		"OpenTelemetryMetricServer.headers":   {"Otel", "planted-otel"},
	}
	require.ElementsMatch(t, secretInputs(t), slices.Collect(maps.Keys(planted)), "plant each secret input in this test")
	sim.AddUser(t, pvesim.User{ID: "admin@pve", Password: planted["config.password"].value})
	sim.Do(t, "PUT", "/access/acl", pvesim.Params{"path": "/", "roles": "Administrator", "users": "admin@pve"})
	sim.StoreFile(t, "pve1", "local:vztmpl/debian-12.tar.zst", []byte("root file system"))
	env := engine.WithSSH(t, sim)
	delete(env, "PROXMOX_VE_API_TOKEN")
	stack := engine.YAML(t, env, secretiveProgram)
	set := []string{"config", "set-all", "--path", "--plaintext", "certificate=" + files["pve3.pem"]}
	for _, secret := range planted {
		set = append(set, "--secret", secret.key+"="+secret.value)
	}
	stack.Pulumi(set...)

	// The plugin logs to standard error, as under a CLI that does not collect its log.
	intercept(t, stack, pluginPath(), `unset PULUMI_LOG_OTLP_ENDPOINT; exec "$real" "$@"`)
	// At this verbosity Pulumi's YAML host prints every value that it is given, whichever provider's it is.
	intercept(t, stack, engine.Tool(t, "pulumi-language-yaml"),
		`for arg; do shift; [ "$arg" = -v=11 ] || set -- "$@" "$arg"; done; exec "$real" "$@"`)
	verbose := []string{"--debug", "--logtostderr", "--logflow", "--verbose=11"}
	said := map[string]string{"preview": stack.Preview(append(verbose, "--diff")...).Text}
	// A server may repeat what it was sent.
	echo := func(path, text string) {
		sim.Inject(pvesim.Fault{Kind: pvesim.Respond, Method: "POST", Path: path, Message: "refused " + text})
	}
	echo("/access/users", "planted-user planted-login")
	echo("/nodes/pve1/lxc", "planted-container planted-header "+sim.APIToken())
	echo("*/status/start", "planted-vm planted-ssh")
	echo("/storage", "planted-pbs")
	failed, err := stack.Try("up", append(verbose, "--continue-on-error")...)
	require.ErrorContains(t, err, "refused [secret]")
	said["failed up"], said["state after the failure"] = failed.Text, stack.Pulumi("stack", "export")
	said["up"] = stack.Up(append(verbose, "--refresh", "--diff")...).Text
	said["state"] = stack.Pulumi("stack", "export") + stack.Stored()
	token, _ := stack.Outputs()["token"].(string)

	needles := map[string]string{"ApiToken.value": secretOf(token)}
	for path, secret := range planted {
		needles[path] = secret.value
	}
	needles["config.apiToken"] = secretOf(sim.APIToken())
	needles["config.ssh.privateKey"] = strings.Split(needles["config.ssh.privateKey"], "\n")[3]
	needles["RbdStorage.keyring"], needles["PbsStorage.encryptionKey"] = "planted-rbd", "planted-key"
	needles["ClusterOptions.httpProxy"], needles["NodeCertificate.privateKey"] = "planted-proxy", strings.Split(files["pve3.key"], "\n")[1]
	// Proxmox takes these in base64.
	for _, text := range []string{"planted-hook", "CF_Token=planted-dns", `{"Key":"planted-otel"}`} {
		needles["the base64 of "+text] = base64.StdEncoding.EncodeToString([]byte(text))[:12]
	}
	// By chance, its six digits can be part of a timestamp or an id.
	wholeOTP := regexp.MustCompile(`(^|[^\w.])` + needles["config.otp"] + `\b`)
	for where, text := range said {
		for line := range strings.Lines(text) {
			for path, needle := range needles {
				if strings.Contains(line, needle) && (path != "config.otp" || wholeOTP.MatchString(line)) {
					t.Errorf("%s shows %s: %.260s", where, path, line)
				}
			}
		}
	}
	assert.Contains(t, said["up"], "POST /nodes/pve1/lxc", "the provider's debug log is among what was searched")
}
