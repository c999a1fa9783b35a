# A CPU limit low enough to hang a Windows container.
apiVersion: v1
kind: Pod
metadata:
  name: windows
  namespace: demo
spec:
  os: {name: windows}
  nodeSelector:
    kubernetes.io/os: windows
  containers:
    - name: app
      image: mcr.microsoft.com/windows/servercore/iis
      resources:
        requests: {cpu: 10m}
        limits: {cpu: 20m}
