# `may_open` is the one key that only a floor has.
version: 1
guard: {may_open: [10.0.0.0/8, 198.51.100.0/24]}
upstream: {proxy: "http://proxy.example.com:3128"}
