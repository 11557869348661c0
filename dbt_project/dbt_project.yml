name: vault
version: "1.0.0"
profile: vault

flags:
  send_anonymous_usage_stats: false
