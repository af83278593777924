name: Speed

on:
  pull_request:
    paths: ["src/**", "precompile/**", "benchmarks/**"]

permissions:
  contents: read

jobs:
  no-slower:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make bench-check BASE=${{ github.event.pull_request.base.sha }}
