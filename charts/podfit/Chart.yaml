apiVersion: v2
name: podfit
description: An admission webhook that sizes pods, and never turns an admissible pod into a refused one.
type: application
version: 0.3.0
appVersion: 0.3.0
# The suffix admits the versions of managed clusters, such as 1.30.4-gke.100.
kubeVersion: ">=1.30.0-0"
keywords: [admission-webhook, resources, limits, tekton]
