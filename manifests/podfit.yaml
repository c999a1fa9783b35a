# Written by `make manifests` from charts/podfit.
---
# Source: podfit/templates/priorityclass.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
value: 1000000
description: podfit's own pods, which should start before the pods that they size.
---
# Source: podfit/templates/pdb.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podfit
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podfit
      app.kubernetes.io/instance: "podfit"
      app.kubernetes.io/component: webhook
---
# Source: podfit/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podfit
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
---
# Source: podfit/templates/tls.yaml
apiVersion: v1
kind: Secret
metadata:
  name: podfit-tls
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
type: Opaque
---
# Source: podfit/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: podfit
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
data:
  config.yaml: |
    defaultMode: "off"
    profiles: {}
    rules: []
    spareNodeShare: 0.75
    unavailable:
    - startup-boost
    - opportunistic
    - right-size
---
# Source: podfit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas, nodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [podfit.io]
    resources: [usagehistories]
    verbs: [list, watch]
  - apiGroups: [tekton.dev]
    resources: [taskruns]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [podfit]
    verbs: [list, watch, patch]
---
# Source: podfit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podfit}
subjects:
  - {kind: ServiceAccount, name: podfit, namespace: "podfit"}
---
# Source: podfit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podfit
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podfit-tls]
    verbs: [list, watch, create, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [podfit]
    verbs: [get]
---
# Source: podfit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podfit
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podfit}
subjects:
  - {kind: ServiceAccount, name: podfit, namespace: "podfit"}
---
# Source: podfit/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: podfit
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/component: webhook
  ports:
    - name: webhook
      port: 10250
      targetPort: webhook
      appProtocol: https
    - name: admin
      port: 8080
      targetPort: admin
      appProtocol: http
---
# Source: podfit/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podfit
  namespace: "podfit"
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: podfit
      app.kubernetes.io/instance: "podfit"
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podfit
        app.kubernetes.io/instance: "podfit"
        app.kubernetes.io/version: "0.3.0"
        app.kubernetes.io/component: webhook
      annotations:
        checksum/config: "dabd4c85b3ec8381d9a7705cc19f4a8b58546d43dc17cd784e01324d305cc43d"
    spec:
      serviceAccountName: podfit
      enableServiceLinks: false
      priorityClassName: podfit
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podfit
              app.kubernetes.io/instance: "podfit"
              app.kubernetes.io/component: webhook
      containers:
        - name: podfit
          image: "podfit:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --port=10250
            - --admin-port=8080
            - --config=/etc/podfit/config/config.yaml
            - --log-level=info
            - --shutdown-delay=10
            - --tls-secret=$(POD_NAMESPACE)/podfit-tls
            - --service=podfit
            - --webhook-configuration=podfit
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: webhook
              containerPort: 10250
            - name: admin
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/podfit/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: podfit
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
---
# Source: podfit/templates/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: "podfit"
    app.kubernetes.io/version: "0.3.0"
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: pods.podfit.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: podfit
        namespace: "podfit"
        port: 10250
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: podfit.io/mode
          operator: Exists
        - key: podfit.io/mode
          operator: NotIn
          values: ["off"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podfit"]
    matchConditions:
      - name: not-a-mirror-pod
        expression: >-
          !('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))
  - name: reapply.podfit.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        name: podfit
        namespace: "podfit"
        port: 10250
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podfit"]
    matchConditions:
      - name: sized-and-applied-again
        expression: >-
          'podfit.io/changes' in oldObject.metadata.?annotations.orValue({}) &&
          (object.spec.?priorityClassName != oldObject.spec.?priorityClassName ||
          ['containers', 'initContainers'].exists(k, k in object.spec &&
          object.spec[k].map(c, c.resources) != oldObject.spec[k].map(c, c.resources)))
