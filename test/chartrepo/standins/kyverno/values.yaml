# These have the names and meanings that they have in the real chart.
crds:
  install: true
admissionController:
  replicas: ~
features:
  policyExceptions:
    enabled: false
    namespace: ""

# These are the stand-in's own. "hang" or "fail" tells the sandbox's simulator
# what to report of the object.
sandbox:
  hookOutcome: ""
  deploymentOutcome: ""
  # The release of Kyverno that the image's tag names. It is that of the command which the sandbox installs.
  version: 1.17.1
