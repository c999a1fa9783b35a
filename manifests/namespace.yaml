apiVersion: v1
kind: Namespace
metadata:
  name: podfit
  labels:
    pod-security.kubernetes.io/enforce: restricted
