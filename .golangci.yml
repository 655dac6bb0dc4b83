version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - lll
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    paths:
      - ^sdk/
    rules:
      # A struct tag cannot be wrapped.
      - linters: [lll]
        source: '`pulumi:"'

formatters:
  enable:
    - gofmt
  exclusions:
    paths:
      - ^sdk/

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
