// Package tests holds the tests that go through the real Pulumi engine, the built plugin and the SDKs.
package tests
