# A request with no limit.
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: demo
spec:
  containers:
    - name: app
      image: nginx:1.29
      resources:
        requests: {cpu: 250m}
