apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tercet-party
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: party
          env:
            - {name: CUDA_CACHE_PATH, value: /tmp/cuda}
          resources:
            requests: {nvidia.com/gpu: 1}
            limits: {nvidia.com/gpu: 1}
