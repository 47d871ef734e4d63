version: "2"

run:
  build-tags: [slow, compose, kafka]
  allow-parallel-runners: true

linters:
  # On top of the standard set: errcheck, govet, ineffassign, staticcheck and unused.
  enable:
    # Mistakes
    - bidichk
    - bodyclose
    - durationcheck
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nosprintfhostport
    - reassign
    - wastedassign
    # Clarity
    - copyloopvar
    - errname
    - gocritic
    - intrange
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    # The project's own rules
    - depguard
    - forbidigo
    - godox
  settings:
    depguard:
      rules:
        copyable:
          files: ["**/internal/cache/**", "**/internal/lock/**", "!$test"]
          list-mode: lax
          allow: [example.com/shelflife/internal/cache, example.com/shelflife/internal/lock]
          deny:
            - {pkg: example.com/shelflife, desc: cache and lock are copied into other projects on their own}
            - {pkg: github.com/jackc, desc: cache and lock know no database}
            - {pkg: github.com/go-chi, desc: cache and lock know no transport}
            - {pkg: github.com/prometheus, desc: cache and lock know no metrics library}
        library: # Importing the root package brings no driver, router, metrics or Kafka client.
          files: ["${base-path}/*.go", "**/internal/cdc/**", "**/internal/keytext/**", "**/internal/shape/**", "**/internal/wait/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - example.com/shelflife/internal/cache
            - example.com/shelflife/internal/cdc
            - example.com/shelflife/internal/keytext
            - example.com/shelflife/internal/shape
            - example.com/shelflife/internal/wait
            - github.com/redis/go-redis
            - golang.org/x
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - {pattern: '^(t|b|tb)\.Skip(f|Now)?$', msg: a test that cannot run must fail}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [bodyclose, unparam]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [example.com/shelflife]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
