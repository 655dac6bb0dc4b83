// Package livetest holds the lifecycle tests that can run against a real cluster. See docs/live-tests.md.
//
// TestLive is the suite, and does nothing without the -live flag, which no environment variable can
// give. The other tests start it in a child process that knows only a simulator.
package livetest
