telemetry:
  enabled: false
nux: # the welcome dialog, which asks for an e-mail address
  enabled: false
