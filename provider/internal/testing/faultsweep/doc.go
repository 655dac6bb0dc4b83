// Package faultsweep tests that a run which fails or is interrupted at any request is made good by the next.
// It has only tests. docs/failures.md describes their method.
package faultsweep
