name: quickstart
description: Runs the Go quick start with the plugin that `make build` puts in bin/.
runtime: go
main: examples/quickstart/go
plugins:
  providers:
    - name: proxmox
      path: bin
