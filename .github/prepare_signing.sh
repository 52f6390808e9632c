#!/usr/bin/env bash
# Puts the release workflow's secrets into a keychain, and tells packaging/sign_macos.sh of it through GITHUB_ENV.
#
# Signing needs all five of these repository secrets. With none it is skipped, and with only some the run fails.
#   MACOS_CERTIFICATE           a Developer ID Application certificate with its key, as base64 of a .p12 file
#   MACOS_CERTIFICATE_PASSWORD  the password of that file
#   APPLE_ID, APPLE_TEAM_ID     the developer account and its team
#   APPLE_APP_PASSWORD          an app-specific password of that account
set -euo pipefail

# A secret that is mistyped or forgotten must not lead to a release that is quietly unsigned.
if [[ -z $MACOS_CERTIFICATE$MACOS_CERTIFICATE_PASSWORD$APPLE_ID$APPLE_TEAM_ID$APPLE_APP_PASSWORD ]]; then
  echo "::notice::No signing secrets are set, so the macOS binaries are not signed or notarised."
  exit
fi
for name in MACOS_CERTIFICATE MACOS_CERTIFICATE_PASSWORD APPLE_ID APPLE_TEAM_ID APPLE_APP_PASSWORD; do
  if [[ -z ${!name} ]]; then
    echo "::error::The secret $name is not set. Set all five signing secrets, or none."
    exit 1
  fi
done

keychain=$RUNNER_TEMP/signing.keychain-db
certificate=$RUNNER_TEMP/certificate.p12
password=$(uuidgen)
trap 'rm -f "$certificate"' EXIT
base64 --decode <<<"$MACOS_CERTIFICATE" >"$certificate"

security create-keychain -p "$password" "$keychain"
echo "MACOS_KEYCHAIN=$keychain" >>"$GITHUB_ENV"
# With no options, this stops the keychain from locking itself while Apple is slow to answer.
security set-keychain-settings "$keychain"
security unlock-keychain -p "$password" "$keychain"
security import "$certificate" -k "$keychain" -f pkcs12 -P "$MACOS_CERTIFICATE_PASSWORD" -T /usr/bin/codesign
# Without these, codesign waits for a click on a dialog, or does not find the certificate.
security set-key-partition-list -S apple-tool:,apple: -k "$password" "$keychain" >/dev/null
security list-keychains -d user -s "$keychain" login.keychain-db

identity=$(security find-identity -v -p codesigning "$keychain" | awk '/Developer ID Application/ && !n++ { print $2 }')
if [[ -z $identity ]]; then
  echo "::error::MACOS_CERTIFICATE holds no valid Developer ID Application certificate with its key."
  exit 1
fi
xcrun notarytool store-credentials notary --keychain "$keychain" \
  --apple-id "$APPLE_ID" --team-id "$APPLE_TEAM_ID" --password "$APPLE_APP_PASSWORD"
printf '%s\n' "MACOS_SIGN_IDENTITY=$identity" "MACOS_NOTARY_PROFILE=notary" >>"$GITHUB_ENV"
