apiVersion: v1
kind: Namespace
metadata:
  name: demo
  labels:
    podfit.io/mode: "enforce"
    podfit.io/limit-ratio.cpu: "4"
