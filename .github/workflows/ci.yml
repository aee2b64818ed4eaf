name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    # The tests use Debian's tools and kernels, and need namespaces and a real disk for /tmp.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init --volume /tmp
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Allow namespaces, and add the linters
        run: |
          echo 0 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
          git config --global --add safe.directory "$PWD"
          rustup component add clippy rustfmt
      - run: .ci/run --full
      - name: Look for advisories
        run: target/tools/bin/cargo-deny check advisories

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: cargo test --workspace --locked --test end_to_end --no-run
      - name: Rehearse, apply and undo with the system's own shell and tools
        run: |
          PATH=$PWD/target/debug:/usr/bin:/bin
          cd "$(mktemp -d)"
          echo old > a
          dryrun run -- bash -ec 'sed -i "" s/old/new/ a; mkdir b; cp a b; ! touch ~/real'
          grep old a
          dryrun apply --yes
          grep new a b/a
          dryrun undo --yes
          grep old a
      - name: Install what the tests' own scripts use
        run: |
          brew install bash coreutils findutils gnu-sed gnu-tar grep git-annex git-lfs gnupg
          for name in coreutils findutils gnu-sed gnu-tar grep; do
            echo "$(brew --prefix "$name")/libexec/gnubin"
          done >> "$GITHUB_PATH"
          sh .ci/install-clients
      - name: Run the tests of views
        run: bash .ci/on-clones
