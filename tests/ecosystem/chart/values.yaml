version: one
teeth: 12
extra: true
