name: quickstart
description: Clones a template into a VM and exports its address.
runtime: go
