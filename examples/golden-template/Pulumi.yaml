name: golden-template
description: Builds a VM template from a cloud image, and a clone that installs the guest agent.
runtime: nodejs
