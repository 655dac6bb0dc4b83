# Builds a release from a tag. The plugin and the SDKs name the repository that this runs in as their source.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Check that the tag is the provider's version
        run: |
          make check-generated plugin
          test "v$(bin/pulumi-resource-proxmox --version)" = "$GITHUB_REF_NAME"
      - name: Build the archives, packages and checksums
        run: |
          make generate REPOSITORY="$GITHUB_REPOSITORY"
          make dist REPOSITORY="$GITHUB_REPOSITORY"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* schema.json
