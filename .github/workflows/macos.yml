name: macOS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  views:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: cargo test --workspace --all-features --locked --test end_to_end --no-run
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
