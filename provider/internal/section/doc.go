// Package section makes a resource of an object in one of Proxmox's config files, such as a user or an HA group.
//
// The resource embeds [Resource], and its inputs carry the tags of package settings and return a [Spec].
// That gives it Create, Read, Update, Delete, validation, a diff by meaning, import and the preview's checks.
//
// What a resource needs beyond that goes in one of three places:
//
//   - An endpoint that departs from the usual shape gets a [Store] that embeds [Named] and overrides a method.
//     [Singleton] is the store of options that always exist, and [Ordered] edits a list of rules.
//   - Inputs that implement [Validator], [Previewer] or [Finisher] add a step, and a state that implements
//     [Completer] derives outputs.
//   - The resource overrides a method of [Resource], as any Go type can.
package section
