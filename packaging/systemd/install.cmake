# Run by `cmake --install`, since only then is the prefix known.

function(install_unit manager target arguments settings)
  set(unit ${CMAKE_INSTALL_PREFIX}/lib/systemd/${manager}/weir.service)
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/weir.service.in $ENV{DESTDIR}${unit}
    NO_SOURCE_PERMISSIONS @ONLY)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} ${unit} PARENT_SCOPE)
endfunction()

install_unit(user default.target "" "")
install_unit(system multi-user.target " --state %S/weir" [[
ProtectSystem=full
CapabilityBoundingSet=~CAP_SYS_MODULE CAP_SYS_RAWIO CAP_SYS_BOOT CAP_SYS_TIME CAP_SYS_PACCT
CapabilityBoundingSet=~CAP_SYS_TTY_CONFIG CAP_SYSLOG CAP_WAKE_ALARM CAP_BLOCK_SUSPEND
CapabilityBoundingSet=~CAP_AUDIT_CONTROL CAP_MAC_ADMIN CAP_MAC_OVERRIDE CAP_LINUX_IMMUTABLE
DevicePolicy=closed
# With m, since weir makes a jail its own node of each.
DeviceAllow=/dev/kvm rwm
DeviceAllow=/dev/net/tun rwm

User=root
StateDirectory=weir
StateDirectoryMode=0700
]])
