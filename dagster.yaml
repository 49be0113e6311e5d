# For `dg dev` in the checkout. `reviewrank ui` writes its own, in the data directory.
telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2
