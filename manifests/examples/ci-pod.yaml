# As Tekton makes it. The steps run one after another, yet the scheduler reserves their sum.
apiVersion: v1
kind: Pod
metadata:
  name: ci
  namespace: demo
  labels:
    tekton.dev/taskRun: ci
spec:
  restartPolicy: Never
  containers:
    - name: step-build
      image: golang:1.25
      resources:
        requests: {cpu: "1"}
        limits: {cpu: "2"}
    - name: step-test
      image: golang:1.25
      resources:
        requests: {cpu: "1"}
        limits: {cpu: "2"}
