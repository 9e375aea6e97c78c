/p/pnpm-lock.yaml
lockfileVersion: 5.4
packages:
  /a_b/1.0.0_@s+c@2.0.0:
    resolution: {integrity: sha512-ECWb/hpBBY5GcdBaO5Yrd0xLFpRrQEC8BVBZ0YWdXxXsTX8Byj91YWMtAK3WEi0zcCKhURdOW5zr9DAlS46fpw==}
  /@s/c/2.0.0:
    resolution: {tarball: '@s/c/-/c-2.0.0.tgz'}
  npm.example/d/1.0.0:
    resolution: {integrity: sha1-/BkxjdExKM4UNE0GZRCpgiacJBs=}
    name: d
    version: 1.0.0
  git.example/acme/e/abc:
    resolution: {tarball: 'https://git.example/e.tgz'}
    name: e
    version: 1.0.0
