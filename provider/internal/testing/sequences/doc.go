// Package sequences runs random sequences of edits, commands and accidents on a small stack, and checks that
// `pulumi up` then converges with no data lost and nothing doubled. It has only tests.
package sequences
