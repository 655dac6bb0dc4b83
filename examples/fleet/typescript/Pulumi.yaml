name: fleet
description: Spreads a table of VMs over a cluster, and changes them one at a time.
runtime: nodejs
