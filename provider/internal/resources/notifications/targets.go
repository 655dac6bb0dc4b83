package notifications

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

const builtInTarget = "mail-to-root"

// Mail is the inputs of the targets that send mail.
type Mail struct {
	Entry
	Recipients []string `pulumi:"recipients,optional" pve:"mailto" is:"array,unordered" as:"line"`
	Users      []string `pulumi:"users,optional" pve:"mailto-user" is:"array,unordered" as:"line"`
	Author     *string  `pulumi:"author,optional" pve:"author" as:"line"`
}

// Annotate describes the inputs.
func (m *Mail) Annotate(a infer.Annotator) {
	a.Describe(&m.Recipients, "The addresses to mail. Give this, `users` or both.")
	a.Describe(&m.Users, "The users, such as `root@pam`, whose addresses are mailed.")
	a.Describe(&m.Author, "The sender's name. Default: `Proxmox VE`.")
}

// Validate implements section.Validator.
func (m Mail) Validate(v *lifecycle.Validation) {
	known := v.Inputs.Known("recipients") && v.Inputs.Known("users") && v.Inputs.Known("name")
	if known && len(m.Recipients)+len(m.Users) == 0 && m.Name != builtInTarget {
		v.Fail("recipients", "give at least one recipient, here or in users")
	}
}

// SMTPTarget is the NotificationSmtpTarget resource.
type SMTPTarget struct {
	section.Resource[SMTPTargetArgs, SMTPTargetArgs]
}

// SMTPTargetArgs are the inputs of a NotificationSmtpTarget.
type SMTPTargetArgs struct {
	Mail
	Server      string  `pulumi:"server" pve:"server" as:"host"`
	Port        *int    `pulumi:"port,optional" pve:"port" range:"1..65535"`
	Mode        *string `pulumi:"mode,optional" pve:"mode" match:"insecure|starttls|tls" default:"tls"`
	Username    *string `pulumi:"username,optional" pve:"username"`
	Password    *string `pulumi:"password,optional" pve:"password" is:"writeOnly" provider:"secret"`
	FromAddress string  `pulumi:"fromAddress" pve:"from-address"`
}

// Spec implements section.Args.
func (SMTPTargetArgs) Spec() section.Spec { return targetSpec("smtp", "relay") }

// Annotate describes the resource.
func (t *SMTPTarget) Annotate(a infer.Annotator) {
	a.SetToken("index", "NotificationSmtpTarget")
	a.Describe(t, "Sends notifications through a mail server. A `NotificationMatcher` says which.")
}

// Annotate describes the inputs.
func (t *SMTPTargetArgs) Annotate(a infer.Annotator) {
	a.Describe(&t.Server, "The server's name or address.")
	a.Describe(&t.Port, "Its port. Default: 465 for `tls`, 587 for `starttls` and 25 for `insecure`.")
	a.Describe(&t.Mode, "The encryption: `tls`, `starttls` or `insecure`. Default: `tls`.")
	a.Describe(&t.Username, "The login. Default: none.")
	a.Describe(&t.Password, "Its password. It cannot be read back, so it is sent only when it changes.")
	a.Describe(&t.FromAddress, "The sender's address.")
}

// SendmailTarget is the NotificationSendmailTarget resource.
type SendmailTarget struct {
	section.Resource[SendmailTargetArgs, SendmailTargetArgs]
}

// SendmailTargetArgs are the inputs of a NotificationSendmailTarget.
type SendmailTargetArgs struct {
	Mail
	FromAddress *string `pulumi:"fromAddress,optional" pve:"from-address"`
}

// Spec implements section.Args.
func (SendmailTargetArgs) Spec() section.Spec { return targetSpec("sendmail", "admins", builtInTarget) }

// Annotate describes the resource.
func (t *SendmailTarget) Annotate(a infer.Annotator) {
	a.SetToken("index", "NotificationSendmailTarget")
	a.Describe(t, "Sends notifications through each node's own mail system. With the name `mail-to-root` it changes the built-in target, "+
		"which gets its earlier values back when the resource is deleted.")
}

// Annotate describes the inputs.
func (t *SendmailTargetArgs) Annotate(a infer.Annotator) {
	a.Describe(&t.FromAddress, "The sender's address. Default: the cluster's `emailFrom`.")
}

// GotifyTarget is the NotificationGotifyTarget resource.
type GotifyTarget struct {
	section.Resource[GotifyTargetArgs, GotifyTargetArgs]
}

// GotifyTargetArgs are the inputs of a NotificationGotifyTarget.
type GotifyTargetArgs struct {
	Entry
	URL   string  `pulumi:"url" pve:"server" match:"https?://\\S+"`
	Token *string `pulumi:"token,optional" pve:"token" is:"writeOnly,sticky" provider:"secret"`
}

// Spec implements section.Args.
func (GotifyTargetArgs) Spec() section.Spec { return targetSpec("gotify", "phone") }

// Annotate describes the resource.
func (t *GotifyTarget) Annotate(a infer.Annotator) {
	a.SetToken("index", "NotificationGotifyTarget")
	a.Describe(t, "Sends notifications to a Gotify server. A `NotificationMatcher` says which.")
}

// Annotate describes the inputs.
func (t *GotifyTargetArgs) Annotate(a infer.Annotator) {
	a.Describe(&t.URL, "The server's URL.")
	a.Describe(&t.Token, "The application's token, which a new target needs. It cannot be read back, so it is sent only when it changes.")
}

// Preview implements section.Previewer.
func (GotifyTargetArgs) Preview(ctx context.Context, _ *section.Object, _ *preflight.Checker) error {
	if r := lifecycle.Current(ctx); r.Creating && !r.Inputs.Has("token") {
		return errors.New("token: a new Gotify target needs one")
	}
	return nil
}

// WebhookTarget is the NotificationWebhookTarget resource.
type WebhookTarget struct {
	section.Resource[WebhookTargetArgs, WebhookTargetArgs]
}

// WebhookTargetArgs are the inputs of a NotificationWebhookTarget.
type WebhookTargetArgs struct {
	Entry
	URL     string            `pulumi:"url" pve:"url" match:"https?://.+"`
	Method  string            `pulumi:"method" pve:"method" match:"post|put|get"`
	Headers map[string]string `pulumi:"headers,optional" pve:"header" as:"base64Pairs" is:"array,encoded"`
	Body    *string           `pulumi:"body,optional" pve:"body" as:"base64" is:"encoded"`
	Secrets map[string]string `pulumi:"secrets,optional" pve:"secret" as:"base64Pairs" is:"array,encoded,writeOnly,private" provider:"secret"`
}

// Spec implements section.Args.
func (WebhookTargetArgs) Spec() section.Spec { return targetSpec("webhook", "chat") }

// Annotate describes the resource.
func (t *WebhookTarget) Annotate(a infer.Annotator) {
	a.SetToken("index", "NotificationWebhookTarget")
	a.Describe(t, "Sends notifications as HTTP requests. The URL, the headers and the body are plain text, and Proxmox's templates: "+
		"`{{ escape message }}`, `{{ secrets.token }}`.")
}

// Annotate describes the inputs.
func (t *WebhookTargetArgs) Annotate(a infer.Annotator) {
	a.Describe(&t.URL, "Where the request goes.")
	a.Describe(&t.Method, "`post`, `put` or `get`.")
	a.Describe(&t.Headers, "The request's headers. Default: none.")
	a.Describe(&t.Body, "The request's body. Default: none.")
	a.Describe(&t.Secrets, "Values for `{{ secrets.<name> }}`. They cannot be read back, so they are sent only when one changes.")
}
