name: environments
description: Throw-away environments. Run `go run .` rather than `pulumi up`.
runtime: go
