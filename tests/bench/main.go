// Command bench measures the provider against the simulator, beside a bare client and OpenTofu.
// `make bench` builds what it needs and runs it from the repository's root. It prints Markdown tables;
// docs/performance.md explains them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type options struct {
	bin, tofu, bpg, earlier string
	paces                   []pace
	sizes                   []int
	parallel, runs          int
	trace, wholeCluster     bool
}

type part struct {
	name  string
	sizes []int
	run   func(context.Context, options) error
}

var parts = []part{
	{"provider", []int{1, 10, 100}, compareWithBare},
	{"up", []int{1, 10, 100}, compareWithTofu},
	{"cluster", nil, compareWholeCluster},
	{"preview", []int{1, 10, 100}, compareWithEarlier},
	{"scale", []int{100, 1000}, measureScale},
	{"engine", []int{200}, compareEngineSettings},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	o := options{paces: []pace{short, realistic}}
	chosen := parts
	flag.Func("part", "parts to run, of provider,up,cluster,preview,scale,engine (default all)", func(list string) (err error) {
		chosen, err = pick(list, parts, func(p part) string { return p.name })
		return err
	})
	flag.Func("tasks", "task lengths, of short,realistic,uneven (default short,realistic)", func(list string) (err error) {
		o.paces, err = pick(list, paces, func(p pace) string { return p.name })
		return err
	})
	flag.Func("vms", "numbers of VMs, such as 1,10 (each part has its default)", o.parseSizes)
	flag.IntVar(&o.parallel, "parallel", 64, "operations at once, for every client")
	flag.IntVar(&o.runs, "runs", 3, "runs of each comparison, of which the median is shown")
	flag.StringVar(&o.bin, "bin", "bin", "directory of the plugin, pulumi and pulumi-language-yaml")
	flag.StringVar(&o.tofu, "tofu", "", "path of OpenTofu")
	flag.StringVar(&o.bpg, "bpg", "", "path of bpg's terraform-provider-proxmox")
	flag.StringVar(&o.earlier, "earlier", "", "path of an earlier plugin, for the part preview")
	flag.BoolVar(&o.trace, "trace", false, "print each request to standard error, with its time")
	flag.Parse()
	if err := o.check(); err != nil {
		return err
	}
	for _, p := range chosen {
		sized := o
		if sized.sizes == nil {
			sized.sizes = p.sizes
		}
		if err := p.run(ctx, sized); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

func (o *options) parseSizes(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1 || size > mostVMs {
			return fmt.Errorf("%q is not a number from 1 to %d", text, mostVMs)
		}
		o.sizes = append(o.sizes, size)
	}
	return nil
}

func (o *options) check() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	case o.parallel < 1 || o.runs < 1:
		return errors.New("-parallel and -runs must be at least 1")
	case (o.tofu == "") != (o.bpg == ""):
		return errors.New("give both -tofu and -bpg, or neither")
	}
	for _, path := range []*string{&o.bin, &o.tofu, &o.bpg, &o.earlier} {
		if *path == "" {
			continue
		}
		_, err := os.Stat(*path)
		if err == nil {
			*path, err = filepath.Abs(*path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func pick[T any](list string, all []T, nameOf func(T) string) ([]T, error) {
	var picked []T
	for name := range strings.SplitSeq(list, ",") {
		at := slices.IndexFunc(all, func(item T) bool { return nameOf(item) == name })
		if at < 0 {
			return nil, fmt.Errorf("%q is not one of the choices", name)
		}
		picked = append(picked, all[at])
	}
	return picked, nil
}
