// Package adopt is the command that writes a file for `pulumi import` from a live cluster or a Terraform state.
package adopt

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

const usage = `Usage: pulumi-resource-proxmox adopt [--node N] [--pool P] [--tag T] [--stack NAME] [--out FILE]
       pulumi-resource-proxmox adopt --all [--type TYPE] [--stack NAME] [--out FILE]
       pulumi-resource-proxmox adopt --state FILE [--provider ALIAS] [--out FILE]

Writes a file for ` + "`pulumi import --file`" + `, and lists what it skipped and why. It only reads,
and the file holds nothing but types, names and ids.

From the VMs and containers of a live cluster:
  --node N          Only guests on this node. Repeat it to allow several.
  --pool P          Only guests in this pool. Repeat it to allow several.
  --tag T           Only guests with this tag. Repeat it to require several.
  --stack NAME      Connect with this stack's proxmox:* config. The default is the environment alone.

From all of a live cluster, less what comes with Proxmox:
  --all             Every object that a resource can stand for. The filters above narrow the guests.
  --type TYPE       Only this resource type, such as Acl. Repeat it to allow several. It implies --all.

From a Terraform or OpenTofu state of bpg/proxmox or Telmate/proxmox:
  --state FILE      The state, or the output of ` + "`terraform show -json`" + `. "-" is standard input.
  --provider ALIAS  Only resources of the provider with this alias; "default" is the one without.

  --out FILE        Write to this file instead of standard output.
`

type options struct {
	state, provider, stack, out string
	nodes, pools, tags, types   []string
	all                         bool
}

// process is what the command takes from its surroundings.
type process struct {
	getenv         func(string) string
	stdin          io.Reader
	stdout, stderr io.Writer
}

// Run is the command. It returns the exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return process{getenv: os.Getenv, stdin: os.Stdin, stdout: stdout, stderr: stderr}.run(ctx, args)
}

func (p process) run(ctx context.Context, args []string) int {
	o, err := parseFlags(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(p.stdout, usage)
		return 0
	case err != nil:
		fmt.Fprintf(p.stderr, "error: %v\n\n%s", err, usage)
		return 2
	}
	if err := p.adopt(ctx, o); err != nil {
		fmt.Fprintln(p.stderr, "error:", err)
		return 1
	}
	return 0
}

func parseFlags(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("adopt", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	// An empty value is most likely an unset shell variable, and ignoring it would select the whole cluster.
	define := func(name string, set func(string)) {
		flags.Func(name, "", func(value string) error {
			if strings.Trim(value, ", ") == "" {
				return errors.New("must not be empty")
			}
			set(value)
			return nil
		})
	}
	for name, text := range map[string]*string{"state": &o.state, "provider": &o.provider, "stack": &o.stack, "out": &o.out} {
		define(name, func(value string) { *text = value })
	}
	for name, list := range map[string]*[]string{"node": &o.nodes, "pool": &o.pools, "tag": &o.tags, "type": &o.types} {
		define(name, func(value string) { *list = append(*list, strings.Fields(strings.ReplaceAll(value, ",", " "))...) })
	}
	flags.BoolVar(&o.all, "all", false, "")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; a state file goes after --state", flags.Arg(0))
	case o.state != "" && (o.stack != "" || len(o.nodes)+len(o.pools)+len(o.tags) > 0):
		return o, errors.New("--node, --pool, --tag and --stack are for a live cluster, and cannot be combined with --state")
	case o.state != "" && (o.all || len(o.types) > 0):
		return o, errors.New("--all and --type are for a live cluster, and cannot be combined with --state")
	case o.state == "" && o.provider != "":
		return o, errors.New("--provider needs --state")
	}
	o.all = o.all || len(o.types) > 0
	return o, checkTypes(o.types)
}

func (p process) adopt(ctx context.Context, o options) error {
	var found findings
	var err error
	if o.state != "" {
		found, err = p.fromState(o)
	} else {
		found, err = p.fromCluster(ctx, o)
	}
	if err != nil {
		return err
	}
	for _, remark := range found.remarks {
		fmt.Fprintln(p.stderr, remark)
	}
	if len(found.resources) == 0 {
		return errors.New("found nothing to import")
	}
	content, err := importFile(found.resources)
	if err != nil {
		return err
	}
	if o.out == "" {
		_, err = p.stdout.Write(content)
		fmt.Fprintf(p.stderr, "Listed %d to import. Save this output and run `pulumi import --file` on it.\n", len(found.resources))
		return err
	}
	if err := save(o.out, content); err != nil {
		return err
	}
	fmt.Fprintf(p.stderr, "Listed %d to import. Next: pulumi import --file %s\n", len(found.resources), o.out)
	return nil
}

// findings is what a source has to import, and what the user should know about the rest.
type findings struct {
	resources []resource
	remarks   []string
}

func (f *findings) skip(what, why string) { f.remarks = append(f.remarks, "skipped "+what+": "+why) }

func (f *findings) note(format string, args ...any) {
	f.remarks = append(f.remarks, "note: "+fmt.Sprintf(format, args...))
}
