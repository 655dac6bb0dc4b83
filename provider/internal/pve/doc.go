// Package pve is a thin client for the Proxmox VE API. It knows nothing of Pulumi.
//
// Reads go through [Client.Get], or through the shared reads such as [Client.Guests] when many callers want the
// same answer. Every write goes through [Client.Run], which follows the task that the write starts, retries what
// is safe to retry, and looks before it repeats a request whose answer was lost. [Await] is for waiting on
// anything that is not a task.
//
// Proxmox answers nearly every failure with status 500, so the predicates on [Error] go by its text.
package pve
