name: service
description: Creates a container for the service that the stack is named after, and configures it with Ansible.
runtime: go
