// Package conformance takes every resource type through the same cases, on both versions of Proxmox VE.
// All that it knows of a type is its file in examples/resources.
package conformance
