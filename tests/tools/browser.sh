# shellcheck shell=bash
# For the page that `weir log report` writes: a browser, and what drives it.
install_packages chromium fonts-dejavu-core
fetch_npm_tools browser playwright-core@1.57.0 # which still runs on Debian's Node.js 18
