package pve

import (
	"cmp"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Parallel runs steps at once, waits for all, and returns the error of the first in the list that has one.
func Parallel(steps ...func() error) error {
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() {
			defer Recover(&errs[i])
			errs[i] = step()
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

// Collect reads about several items at once, and joins the results in their order.
func Collect[T, R any](items []T, read func(T) ([]R, error)) ([]R, error) {
	const atOnce = 16
	var group errgroup.Group
	group.SetLimit(atOnce)
	results := make([][]R, len(items))
	for i, item := range items {
		group.Go(func() (err error) {
			defer Recover(&err)
			results[i], err = read(item)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(results...), err
}
