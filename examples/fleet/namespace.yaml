# Holds the policy sources on the management cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: fleet-policies
