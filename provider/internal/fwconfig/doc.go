// Package fwconfig is what the firewall's resources and a guest's firewall input share: the inputs of rules, IP sets and aliases,
// their stores, and the checks of what they will do.
//
// A list is one setting, "rules" or "entries", with an item on each line. So it is owned, compared and imported like any other.
package fwconfig
