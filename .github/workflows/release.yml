# A pushed tag builds, tests and publishes. A run by hand does all but publish, and keeps the files as its artifact.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    # Deno compiles for every target from here, and only macOS has Apple's signing tools.
    runs-on: macos-15
    timeout-minutes: 100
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
      - name: Check the version
        run: |
          version=$(jq -r .version deno.json)
          packaged=$(jq -r .version package.json)
          if [[ $packaged != "$version" ]]; then
            echo "::error::package.json has version $packaged, but deno.json has $version."
            exit 1
          fi
          if [[ $GITHUB_EVENT_NAME == push && $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but deno.json has version $version."
            exit 1
          fi
          echo "TAG=v$version" >>"$GITHUB_ENV"
      - name: Prepare signing, if the secrets are set
        env:
          MACOS_CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          MACOS_CERTIFICATE_PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
          APPLE_APP_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: .github/prepare_signing.sh
      - run: ./compile.sh
      - name: Delete the signing keychain
        if: always() && env.MACOS_KEYCHAIN
        run: security delete-keychain "$MACOS_KEYCHAIN"
      - run: packaging/finish_release.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$TAG"
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: dist/release
          if-no-files-found: error
          compression-level: 0

  smoke:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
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
      - uses: actions/download-artifact@v7
        with:
          name: release
          path: ${{ runner.temp }}/release
      - name: Install the binary with the install script, and smoke-test it
        run: |
          BRIDGE_DOWNLOAD_URL="file://$RUNNER_TEMP/release" sh "$RUNNER_TEMP/release/install.sh"
          deno task smoke "$HOME/.local/bin/bridge"
      - name: Install the npm package, and smoke-test it
        run: |
          npm install --global --prefix "$RUNNER_TEMP/npm" "$RUNNER_TEMP/release/bridge-npm.tgz"
          deno task smoke "$RUNNER_TEMP/npm/bin/bridge"

  # The tests' DSH does not install on Windows, so the binary is only started.
  windows:
    needs: build
    runs-on: windows-2025
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
      - name: Start the binary, fetch its web page and ask for its status
        run: |
          unzip bridge-windows-x64.zip
          ./bridge.exe --version
          ./bridge.exe serve --host 127.0.0.1 --dsh-url http://127.0.0.1:1 --no-push &
          trap 'kill $!' EXIT
          curl --fail --retry 30 --retry-delay 1 --retry-connrefused --output page.html http://127.0.0.1:3099/
          grep app.js page.html
          ./bridge.exe status

  publish:
    if: github.event_name == 'push'
    needs: [test, smoke, windows]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check --strict SHA256SUMS
          # A version such as 1.0.0-rc.1 must not become what releases/latest gives out.
          if [[ $GITHUB_REF_NAME == *-* ]]; then prerelease=true; else prerelease=false; fi
          # Only a release knows its own address, so its notes are where the install command is given in full.
          url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          notes="Install on macOS or Linux: \`curl -fsSL $url/install.sh | sh\`"
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "$notes" --generate-notes \
            --prerelease="$prerelease" ./*
