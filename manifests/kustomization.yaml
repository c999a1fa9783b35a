# The chart with its default values. Set the image in an overlay: see docs/guide/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - podfit.yaml
