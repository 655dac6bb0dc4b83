name: dmz
description: A firewalled DMZ in which each tenant has a web server on a vnet of its own.
runtime: nodejs
