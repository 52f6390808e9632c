# The tests pin an old DSH, so only this run shows that a new release has broken the bridge.
name: Latest DSH

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - name: Install the latest DSH
        run: |
          npm install --global @deepseek-ai/dsh@latest
          dsh --version | tee -a "$GITHUB_STEP_SUMMARY"
      - run: TEST_DSH=dsh deno task test
