// Package lifecycle wraps infer resources so that all of them treat secrets, unknown values,
// ownership and partial failures alike.
//
// A resource is an ordinary infer resource that is registered with [Resource].
// It writes Create, Read, Update and Delete as usual, and two hooks in place of Check and Diff:
//
//	Validate(v *lifecycle.Validation, args Args)        // offline; never changes an input
//	Compare(d *lifecycle.Diff, state State, args Args)  // offline; refines the leaf diff
//
// State embeds Args. To make an optional input a required output, shadow the field in State.
// Optional scalars are pointers. Defaults are applied in Create, never with SetDefault, because
// a default that reaches the inputs would be owned.
//
// # What the wrapper does
//
//   - Check reports unknown names, wrong types, fractions and bad enum values with their paths,
//     marks fields tagged secret at any depth, and otherwise returns the inputs as written.
//   - Diff compares old inputs with new ones, leaf by leaf. Read must therefore put drift into
//     its Inputs: for each declared property the live value, or the declared spelling when both
//     mean the same. While [Request.Imported] is true, Read reports everything it can.
//   - infer makes the schema and routes the calls. The wrapper converts their values itself, with [Decode] and [Encode],
//     so infer's WireDependencies and StateMigrations have no effect.
//   - A resource never sees a secret or unknown mark; they are put back on the outputs by path. An
//     unknown input decodes as nil or zero, so ask [Tree.Known] before drawing conclusions.
//   - An input that becomes secret, or stops being so, is an update whatever Compare says; see
//     [Request.SecrecyChanged]. An output that repeats a secret is secret, and an id that does gets a warning.
//   - In a create preview, an output left at zero is unknown. In an update preview every output
//     is known unless it is named to [Request.MarkUnknown].
//   - An error wrapped in [Partial] keeps the returned state, and the resource keeps differing,
//     even after a refresh, until an Update succeeds.
//   - A hidden output records the resource's cluster, and no call succeeds against another; see [Binding].
//     A Read that returns its state without having seen the object calls [Request.MarkUnconfirmed].
//   - Errors and messages sent to pve.Report lose the resource's secrets. A panic fails one call.
//
// # Ownership
//
// Check adds a hidden input that an import lacks, which tells what a program declared from what
// was merely read. In Update, [Request.Manages] says whether to write a property and
// [Request.Dropped] whether to remove it; both honour ignoreChanges.
package lifecycle
