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
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    paths:
      - ^sdk/

formatters:
  enable:
    - gofmt
  exclusions:
    paths:
      - ^sdk/

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
