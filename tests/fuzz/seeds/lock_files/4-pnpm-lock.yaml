/p/pnpm-lock.yaml
---
lockfileVersion: '9.0'
packages:
  pnpm@11.0.0:
    resolution: {integrity: sha1-/BkxjdExKM4UNE0GZRCpgiacJBs=}

---
lockfileVersion: '9.0'
packages:
  '@s/a@1.0.0':
    resolution: {integrity: sha512-ECWb/hpBBY5GcdBaO5Yrd0xLFpRrQEC8BVBZ0YWdXxXsTX8Byj91YWMtAK3WEi0zcCKhURdOW5zr9DAlS46fpw==}
  b@git+https://git.example/b.git#abc:
    resolution: {commit: abc, type: git}
    version: 1.0.0
  c@file:c.tgz:
    resolution: {integrity: sha1-/BkxjdExKM4UNE0GZRCpgiacJBs=, tarball: 'file:c.tgz'}
    version: 1.0.0
snapshots:
  '@s/a@1.0.0': {}
