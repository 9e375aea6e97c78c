allow: [included.example.com]
