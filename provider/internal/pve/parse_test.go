package pve

import (
	"encoding/json"
	"math"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var endpointsAsTyped = map[string]string{
	"pve.example.com":                          "https://pve.example.com:8006",
	" 192.0.2.1:8007\n":                        "https://192.0.2.1:8007",
	"https://pve:8006/":                        "https://pve:8006",
	"HTTPS://pve:8006/api2/json":               "https://pve:8006",
	"pve:8006/api2/json/":                      "https://pve:8006",
	"https://pve:8006/#v1:0:18:4:::::::":       "https://pve:8006",
	"2001:db8::1":                              "https://[2001:db8::1]:8006",
	"[2001:db8::1]":                            "https://[2001:db8::1]:8006",
	"[2001:db8::1]:443":                        "https://[2001:db8::1]:443",
	"fe80::1%eth0":                             "https://[fe80::1%25eth0]:8006",
	"https://proxy.example.com/pve/":           "https://proxy.example.com/pve",
	"https://proxy.example.com/a b/api2/json/": "https://proxy.example.com/a%20b",
	"http://127.0.0.1:8080":                    "http://127.0.0.1:8080",
}

func TestEndpointIsAcceptedAsPeopleTypeIt(t *testing.T) {
	for text, want := range endpointsAsTyped {
		got, err := ParseEndpoint(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String(), text)
	}
}

func TestMalformedEndpointSaysWhatIsWrongWithoutQuotingIt(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "accepted forms",
		"pve hunter2":                   "accepted forms",
		"pve:hunter2":                   "accepted forms",
		"https://":                      "accepted forms",
		"pve:99999":                     "1-65535",
		"ssh://pve":                     "https://",
		"http://pve:8006":               "unencrypted",
		"https://root:hunter2@pve:8006": "credentials",
		"https://pve/?key=hunter2":      "query",
		"root@pam!ci=hunter2":           "accepted forms",
	} {
		_, err := ParseEndpoint(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParseEndpoint(f *testing.F) {
	for text := range endpointsAsTyped {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := ParseEndpoint(text)
		if err != nil {
			return
		}
		second, err := ParseEndpoint(first.String() + apiRoot)
		require.NoError(t, err)
		assert.Equal(t, first.String(), second.String())
	})
}

var tokensAsTyped = []string{
	"ci@pve!deploy=s3cret-value", "  ci@pve!deploy=s3cret-value\r\n", "PVEAPIToken=ci@pve!deploy=s3cret-value",
	"Authorization: PVEAPIToken=ci@pve!deploy=s3cret-value", `'ci@pve!deploy=s3cret-value'`, `ci@pve\!deploy = s3cret-value`,
}

func TestTokenIsAcceptedAsPeoplePasteIt(t *testing.T) {
	for _, text := range tokensAsTyped {
		token, err := ParseToken(text)
		require.NoError(t, err, text)
		assert.Equal(t, Token{ID: "ci@pve!deploy", Secret: "s3cret-value"}, token)
	}
}

func TestMalformedTokenShowsTheFormAndNotTheSecret(t *testing.T) {
	for _, text := range []string{
		"hunter2", "ci@pve!hunter2", "ci!deploy=hunter2", "ci@pve=hunter2", "ci@pve!deploy=hunter2 x", "ci@pve!=hunter2",
	} {
		_, err := ParseToken(text)
		require.ErrorContains(t, err, "user@realm!name=secret", text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParseToken(f *testing.F) {
	for _, text := range tokensAsTyped {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseToken(text)
		if err != nil {
			return
		}
		_, err = ParseHeaders(map[string]string{"Authorization": token.ID + "=" + token.Secret})
		require.NoError(t, err)
		assert.NotEmpty(t, token.Secret)
		assert.Contains(t, token.ID, "!")
	})
}

func TestTaskIDKeepsOddIDsAndTokenUsers(t *testing.T) {
	const text = "UPID:pve-2:0000ABCD:10005DCD6:65000000:imgdel:100@local%lvm:ci@pve!deploy:"
	task, err := ParseUPID(text)
	require.NoError(t, err)
	assert.Equal(t, UPID{Text: text, Node: "pve-2", Started: 0x65000000, Type: "imgdel", ID: "100@local%lvm", User: "ci@pve!deploy"}, task)

	_, err = ParseUPID("local:iso/UPID:x.iso")
	assert.ErrorContains(t, err, "not a task id")
}

func FuzzParseUPID(f *testing.F) {
	f.Add("UPID:pve1:00000001:00000002:65000000:qmclone:9000:root@pam:")
	f.Add("UPID:pve1:00000001:000000002:65000000:imgcopy::ci@pve!a:")
	f.Add("UPID:pve1:00000001:00000002:65000000:qmmove:100-scsi0>101-%?#:root@pam:")
	f.Add("UPID:::::::")
	f.Fuzz(func(t *testing.T, text string) {
		task, err := ParseUPID(text)
		if err != nil {
			return
		}
		u, err := url.Parse(task.path("status"))
		require.NoError(t, err)
		assert.Equal(t, []string{"", "nodes", task.Node, "tasks", text, "status"}, strings.Split(u.Path, "/"))
	})
}

func TestPathKeepsEachPartOneSegment(t *testing.T) {
	assert.Equal(t, "/nodes/%2E%2E/content/local:iso%2Fa%20b%3F.iso/7", Path("nodes", "..", "content", "local:iso/a b?.iso", 7))
}

func TestParamsAreSentTheWayProxmoxReadsThem(t *testing.T) {
	type enum string
	values, err := Params{"on": true, "off": false, "n": int64(7), "f": 1e6, "e": enum("a;b"), "list": []string{"x", "y"}}.values()
	require.NoError(t, err)
	assert.Equal(t, "e=a%3Bb&f=1000000&list=x&list=y&n=7&off=0&on=1", values.Encode())

	_, err = Params{"bad": struct{}{}}.values()
	assert.ErrorContains(t, err, "parameter bad")
}

func TestScalarsAreReadWhateverTheirJSONType(t *testing.T) {
	var got struct {
		Quoted, Huge, Null Int
		Ratio              Float
		On, Off            Bool
		Name               String
		Config             Values
	}
	require.NoError(t, json.Unmarshal([]byte(`{"quoted":"12","huge":18446744073709550991,"null":null,"ratio":"0.5","on":"1","off":0,
		"name":123,"config":{"cores":2,"name":"a","gone":null,"lxc":[["k","v"]]}}`), &got))
	assert.Equal(t, []Int{12, math.MaxInt64, 0}, []Int{got.Quoted, got.Huge, got.Null})
	assert.Equal(t, Float(0.5), got.Ratio)
	assert.Equal(t, []Bool{true, false}, []Bool{got.On, got.Off})
	assert.Equal(t, String("123"), got.Name)
	assert.Equal(t, Values{"cores": "2", "name": "a", "lxc": "k;v"}, got.Config)
	assert.ErrorContains(t, json.Unmarshal([]byte(`"many"`), &got.Quoted), "not a number")
}

func TestIncompleteCredentialsAreExplained(t *testing.T) {
	for want, options := range map[string]Options{
		"no credentials":       {},
		"password is not":      {Username: "root@pam"},
		"username is not":      {Password: "secret"},
		"needs its realm":      {Username: "root", Password: "secret"},
		"is a token id":        {Username: "root@pam!ci", Password: "secret"},
		"goes in otp":          {Username: "root@pam", Password: "secret", TOTPSecret: "234567"},
		"64 hex digits":        {APIToken: someToken, TLSFingerprint: "AB:CD"},
		"no PEM certificate":   {APIToken: someToken, CACert: "nonsense"},
		"line break":           {APIToken: someToken, Headers: map[string]string{"X-Key": "a\nb"}},
		"failoverEndpoints[0]": {APIToken: someToken, FailoverEndpoints: []string{"a b"}},
	} {
		options.Endpoint = "127.0.0.1"
		_, err := New(options)
		assert.ErrorContains(t, err, want)
	}
}
