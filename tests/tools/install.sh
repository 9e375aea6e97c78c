# shellcheck shell=bash
# To build the package and read it; the shells that have completions; two renderers of manual pages.
install_packages dpkg-dev file bash-completion zsh fish groff-base mandoc
