// A native Pulumi provider for Proxmox VE.
package proxmox
