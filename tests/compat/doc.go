// Package compat checks that stacks made by earlier versions of the provider still refresh and preview clean.
//
// testdata/v<version>/<program>/ holds a program, its stack export, and the cluster that goes with it.
// `make compat-fixture` records those of the current version from examples/resources and testdata/programs.
// See docs/development.md.
package compat
