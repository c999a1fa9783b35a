# Named sets of settings, which a namespace picks with the label podfit.io/profile. For example:
#   team-ci:
#     step-fold: {strategy: spread}
#     limit-ratio: {cpu: 6}
#     defaults: true
#     windows-minimum: false
profiles: {}
# Settings for some pods or containers, in namespaces that are not off. A later rule wins. For example:
#   - name: mesh-proxies
#     match: {containers: [istio-proxy]}
#     skip: true
#   - name: java
#     match: {namespaces: ["shop-*"], podSelector: {matchLabels: {runtime: jvm}}}
#     set: {limit-ratio: {cpu: 8}}
rules: []
# The mode of namespaces with no podfit.io/mode label: off, audit or enforce.
# kube-system and the release's namespace always stay out.
defaultMode: "off"
# Policies that no label can turn on. Those whose controller job is off are added for you.
unavailable: []

image:
  # No image is published: build one, push it, and name it here.
  repository: podfit
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry-login}].
imagePullSecrets: []

webhook:
  # false removes the webhook configuration, so that no pod is sent to podfit.
  enabled: true
  # Ignore admits pods as written while podfit is down. Fail refuses them.
  failurePolicy: Ignore
  timeoutSeconds: 3
  # More matchExpressions that a namespace must meet, besides having opted in.
  namespaceExpressions: []
  # On the webhook configuration.
  annotations:
    # AKS otherwise edits the selector, and Helm 4 then refuses to upgrade.
    admissions.enforcer/disabled: "true"

tls:
  # self-managed: podfit issues and renews its certificate, and keeps caBundle right. It also
  #   answers only at a secret path. In the other modes, set networkPolicy.webhookFrom.
  # cert-manager: cert-manager does.
  # secret: you do.
  mode: self-managed
  # For cert-manager: an issuer of yours, such as {kind: ClusterIssuer, name: internal-ca}.
  # Empty makes a CA for podfit alone.
  issuerRef: {}
  # For secret: a Secret in the release's namespace, with tls.crt and tls.key.
  secretName: ""
  # For secret: the CA in PEM. Leave it empty if one of webhook.annotations has it injected.
  caBundle: ""

# Where the API server calls. The firewall of a private GKE cluster admits 443 and 10250 only.
port: 10250
# Probes and metrics, in plain HTTP.
adminPort: 8080
# For clusters whose API server cannot reach pod addresses. Needs a port other than 10250.
hostNetwork: false
# debug, info, warning or error.
logLevel: info
# How long a replica keeps answering after SIGTERM, while it is taken out of the Service.
shutdownDelaySeconds: 10

replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  # No CPU limit: a throttled webhook delays every pod.
  limits:
    memory: 256Mi
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  # Percent of the CPU request. A replica can use one core.
  targetCPUUtilization: 400
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Empty makes a class for podfit, of priority 1000000.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty spreads replicas over nodes where there is room.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
# These two meet the restricted Pod Security Standard. No UID is set, so OpenShift can pick one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Runs only if one of its jobs is enabled.
controller:
  # Time between measurements, from 100ms to 1h, for every job. Resizing is paced by it too.
  interval: 15s
  startupBoost:
    # Resizes boosted pods back, and makes the startup-boost policy available.
    enabled: false
  spareCapacity:
    # Offers idle capacity on nodes, and makes the opportunistic policy available.
    enabled: false
    # Only logs what it would offer and evict. The policy stays unavailable.
    dryRun: false
    # Refuses pods that request the spare resources outside enforced namespaces, or at a regular priority.
    admissionPolicy: true
    # A label selector, such as pool=batch. Empty means every Linux node.
    nodeSelector: ""
    # Capacity is offered while measured use is below this share of allocatable.
    admitThreshold: 0.75
    # Opportunistic pods are evicted while measured use is above this share.
    reclaimThreshold: 0.9
    # The most that a node offers, as a share of allocatable.
    maxOverallocation: 1.0
  learn:
    # Keeps the usage histories that the right-size policy reads, and installs their CRD.
    enabled: false
  resize:
    # Keeps running pods the size that right-size gives, in place. Needs learn and Kubernetes 1.33.
    enabled: false
    # Only logs and counts what it would resize. So does the job while webhook.enabled is false.
    dryRun: false
  prometheus:
    # Learn from this Prometheus, Thanos or Mimir. Empty means metrics.k8s.io.
    url: ""
    # If it holds several clusters, the labels that pick this one, such as {cluster: prod}.
    labels: {}
    # A Secret in podfit's namespace with a bearer token under the key `token`.
    tokenSecret: ""
    # A ConfigMap in podfit's namespace with the server's CA under the key `ca.crt`.
    caConfigMap: ""
    # Sent with every query, such as X-Scope-OrgID. The chart puts them in a Secret.
    headers: {}
    # Or a Secret in podfit's namespace with a `Name: value` on each line of the key `headers`.
    # This keeps an API key out of your values. Restart the controller after you change it.
    headersSecret: ""
  account:
    # Exports what pods reserve, for `podfit savings --prometheus` and the dashboard.
    enabled: false
  events:
    # Tells teams what podfit did, in Events on their workloads.
    enabled: false
  replicas: 1
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
    # Learning from 50,000 pods takes about half of this.
    limits:
      memory: 512Mi
  adminPort: 8080

# These two need the Prometheus Operator. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap, with the labels by which Grafana's sidecar finds it.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # Peers that may call the webhook, such as the control plane's ipBlock. Empty means any.
  webhookFrom: []
  # Peers that may read metrics. Empty means any.
  metricsFrom: []
  # The only ports that podfit may connect to.
  apiServerPorts: [443, 6443]
  # With controller.prometheus.url, the controller may also reach DNS and these ports of pods.
  prometheusPorts: [9090]

check:
  # A namespace that has opted in, where `helm test` may dry-run a pod. Empty skips that probe.
  probeNamespace: ""
