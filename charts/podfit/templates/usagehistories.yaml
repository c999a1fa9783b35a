{{- if .Values.controller.learn.enabled }}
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
                service: {type: boolean, description: Whether it is measured by the day and not by the run.}
                updated: {type: string, maxLength: 40, description: When it was last measured.}
                runs: {type: integer, description: The number of runs that it holds.}
                days: {type: integer, description: The number of days that it holds.}
                sizes: {type: string, maxLength: 200, description: Each container with its learned CPU and memory.}
                containers:
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    properties:
                      name: {type: string, maxLength: 63}
                      {{- range $resource := list "cpu" "memory" }}
                      {{ $resource }}:
                        type: object
                        properties:
                          written: {type: string, maxLength: 40, description: The request that the pods' author wrote.}
                          writtenAt: {type: string, maxLength: 40, description: When the newest such pod was created.}
                          measured: {type: integer, description: The number of measured runs or whole days.}
                          within: {type: integer, description: How many of those needed no more than `used`.}
                          used: {type: string, maxLength: 40, description: The use from which the request follows.}
                          request: {type: string, maxLength: 40, description: The learned request.}
                          cautious: {type: string, maxLength: 40, description: The learned request under caution=high.}
                          floor: {type: string, maxLength: 40, description: The memory with which a pod ran out.}
                          limit: {type: string, maxLength: 40, description: The limit that an OOM kill calls for.}
                          measurements:
                            type: string
                            maxLength: 7000
                            description: >-
                              One line for each run or day, with its end in Unix time, its id, its seconds,
                              its use in millicores or MiB, and any floor and limit.
                      {{- end }}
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
