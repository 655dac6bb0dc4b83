// Package providertest drives the provider through its gRPC interface in the order that the Pulumi
// engine would, without the seconds that each call of the CLI costs.
//
//	lab := providertest.NewLab(t, pvesim.Options{})   // a simulator and a stack on it; see also OnFakeClock
//	pool := lab.Resource("Pool", "dev")
//	pool.Up(Props{"name": "dev"})               // preview, then up; fails the test on an error
//	pool.RequireSettled(Props{"name": "dev"})   // a refresh shows no drift and a preview no change
//	_, err := pool.TryUp(Props{"name": "a b"})  // each verb has a Try form that returns the error
//	pool.Destroy()
//
// Each verb runs in a new provider, as each command does. Verbs inside [Stack.Run] or
// [Stack.Together] share one. Use [Secret] and [Unknown] among the inputs. The package imports the
// whole provider, so tests that use it live in a _test package.
package providertest
