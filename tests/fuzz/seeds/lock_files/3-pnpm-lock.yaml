/p/pnpm-lock.yaml
lockfileVersion: '6.0'
packages:
  /@s/a@1.0.0(@s/b@2.0.0)(c@1.0.0):
    resolution: {integrity: sha512-ECWb/hpBBY5GcdBaO5Yrd0xLFpRrQEC8BVBZ0YWdXxXsTX8Byj91YWMtAK3WEi0zcCKhURdOW5zr9DAlS46fpw==}
  file:local:
    resolution: {directory: local, type: directory}
    name: local
