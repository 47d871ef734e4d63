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
        library: # Importing the root package brings no driver, router, metrics or Kafka client.
          files: ["${base-path}/*.go", "**/changes/*.go", "${base-path}/relay/*.go", "**/internal/{cache,lock,keytext,shape,wait}/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - example.com/shelflife/changes
            - example.com/shelflife/relay
            - example.com/shelflife/internal/cache
            - example.com/shelflife/internal/keytext
            - example.com/shelflife/internal/lock
            - example.com/shelflife/internal/shape
            - example.com/shelflife/internal/wait
            - github.com/go-redsync/redsync
            - github.com/maypok86/otter
            - github.com/redis/go-redis
            - github.com/sony/gobreaker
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
