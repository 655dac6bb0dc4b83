// Creates and destroys named throw-away environments through Pulumi's Automation API.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
)

const project = "environments"

// The name becomes part of a pool's name and of hostnames.
var validName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,30}$`)

func main() {
	template := flag.String("template", "", "the VM template that a new environment clones (default ubuntu-template)")
	flag.Parse()
	if err := run(context.Background(), flag.Args(), *template); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, template string) error {
	switch {
	case len(args) != 2 || args[0] != "up" && args[0] != "destroy":
		return errors.New("usage: automation [-template NAME] up|destroy ENVIRONMENT")
	case !validName.MatchString(args[1]):
		return fmt.Errorf("%q cannot name an environment: use up to 31 lower-case letters, digits and hyphens, a letter first", args[1])
	case args[0] == "up":
		return up(ctx, args[1], template)
	}
	return destroy(ctx, args[1])
}

func up(ctx context.Context, name, template string) error {
	// Without a working directory, the stack's config would be lost with a temporary one.
	stack, err := auto.UpsertStackInlineSource(ctx, name, project, program, auto.WorkDir("."))
	if err != nil {
		return err
	}
	if err := configureOnce(ctx, stack, template); err != nil {
		return err
	}
	_, err = stack.Up(ctx, optup.Refresh(), optup.ProgressStreams(os.Stdout))
	return err
}

// configureOnce ties a new environment to its cluster, so that it is destroyed there whatever the shell says by then.
func configureOnce(ctx context.Context, stack auto.Stack, template string) error {
	existing, err := stack.GetAllConfig(ctx)
	if _, configured := existing[project+":password"]; err != nil || configured {
		return err
	}
	endpoint, token := os.Getenv("PROXMOX_VE_ENDPOINT"), os.Getenv("PROXMOX_VE_API_TOKEN")
	if endpoint == "" || token == "" {
		return errors.New("a new environment needs PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN")
	}
	return stack.SetAllConfig(ctx, auto.ConfigMap{
		"proxmox:endpoint": {Value: endpoint},
		"proxmox:apiToken": {Value: token, Secret: true},
		"password":         {Value: rand.Text(), Secret: true},
		"template":         {Value: template},
	})
}

func destroy(ctx context.Context, name string) error {
	stack, err := auto.SelectStackInlineSource(ctx, name, project, program, auto.WorkDir("."))
	if auto.IsSelectStack404Error(err) {
		return fmt.Errorf("there is no environment named %s; `pulumi stack ls` lists them", name)
	}
	if err != nil {
		return err
	}
	if _, err := stack.Destroy(ctx, optdestroy.ProgressStreams(os.Stdout)); err != nil {
		return err
	}
	return stack.Workspace().RemoveStack(ctx, name)
}
