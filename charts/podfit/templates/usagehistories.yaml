{{- if (.Values.controller.learn).enabled }}
{{- $name := include "podfit.fullname" . -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usagehistories.podfit.io
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
  annotations:
    {{- /* Deleting the definition would delete every history. */}}
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: podfit.io
  scope: Namespaced
  names: {kind: UsageHistory, plural: usagehistories, singular: usagehistory}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Workload, type: string, jsonPath: .spec.workload}
        - {name: Runs, type: integer, jsonPath: .spec.runs}
        - {name: Days, type: integer, jsonPath: .spec.days}
        - {name: Measured, type: date, jsonPath: .spec.updated}
        - {name: Rolled back, type: string, jsonPath: .spec.rolledBack}
        - {name: Sizes, type: string, jsonPath: .spec.sizes}
      schema:
        openAPIV3Schema:
          type: object
          description: What one workload has used. podfit's controller writes it. Delete it to forget.
          properties:
            spec:
              type: object
              properties:
                format: {type: integer, description: The version of this format.}
                workload: {type: string, maxLength: 320, description: The workload's kind and name.}
                updated: {type: string, maxLength: 40, description: When it was last measured.}
                runs: {type: integer, description: The number of runs that it holds.}
                days: {type: integer, description: The number of days that it holds.}
                sizes: {type: string, maxLength: 200, description: Each container with its learned CPU and memory.}
                readUntil: {type: string, maxLength: 40, description: Up to when a service's past has been read from Prometheus.}
                rolledBack: {type: string, maxLength: 200, description: The latest harm that keeps the workload at its written requests.}
                harm:
                  type: array
                  maxItems: 8
                  description: What happened to containers whose requests right-size had lowered.
                  items:
                    type: object
                    properties:
                      cause: {type: string, enum: [oom-kill, eviction, restarts]}
                      at: {type: string, maxLength: 40}
                      pod: {type: string, maxLength: 253}
                      container: {type: string, maxLength: 63}
                      service: {type: boolean}
                series:
                  type: array
                  maxItems: 256
                  description: One for each container, resource and written request.
                  items:
                    type: object
                    properties:
                      container: {type: string, maxLength: 63}
                      resource: {type: string, enum: [cpu, memory]}
                      service: {type: boolean, description: Whether it is measured by the day and not by the run.}
                      measured: {type: integer, description: The number of whole runs or days.}
                      within: {type: integer, description: How many of those needed no more than `used`.}
                      brief: {type: integer, description: The number of runs that were too brief to sample.}
                      {{- range $field, $meaning := dict
                        "written" "The request that the pods' author wrote."
                        "writtenSince" "When the first such pod was created."
                        "writtenAt" "When the newest such pod was created."
                        "used" "The use from which the request follows."
                        "quality" "Whether that use is exact, or only a lower bound. Without this, it is sampled."
                        "request" "The learned request."
                        "cautious" "The learned request under caution=high."
                        "repeated" "The memory that a service needed on two days."
                        "floor" "The memory that a pod needed when it ran out."
                        "limit" "The limit that an OOM kill calls for."
                        "start" "The CPU with which a service started."
                        "total" "The highest use of all replicas together." }}
                      {{ $field }}: {type: string, maxLength: 40, description: {{ quote $meaning }}}
                      {{- end }}
                      measurements:
                        type: string
                        maxLength: 10000
                        description: >-
                          One line for each run or day, with its end in Unix time, its id, its seconds,
                          its use in millicores or MiB, and any further figures by name.
                {{- /* The API server would drop these from a stored history if they were not named. */}}
                service: {type: boolean, description: Only in format 1.}
                containers:
                  type: array
                  maxItems: 64
                  description: Only in format 1, where it stood for `series`.
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}-usage
  labels:
    {{- include "podfit.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [podfit.io]
    resources: [usagehistories]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}
