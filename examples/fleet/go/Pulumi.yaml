name: fleet
description: Clones a table of VMs onto Ceph, under HA, for a Docker Swarm.
runtime: go
