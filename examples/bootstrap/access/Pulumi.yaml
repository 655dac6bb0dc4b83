name: bootstrap
description: Makes a role, a user and an API token for other stacks to deploy with.
runtime:
  name: python
  options:
    virtualenv: venv
