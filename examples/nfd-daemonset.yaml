# SPDX-License-Identifier: MIT
# Labels each node with its RDMA capabilities, through node-feature-discovery's local source.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmacaps-labels
  namespace: node-feature-discovery
spec:
  selector:
    matchLabels: {app: rdmacaps-labels}
  template:
    metadata:
      labels: {app: rdmacaps-labels}
    spec:
      # RDMA devices can be exclusive to the host's network namespace.
      hostNetwork: true
      containers:
        - name: rdmacaps
          image: YOUR-IMAGE-WITH-RDMACAPS
          command:
            - sh
            - -c
            - while true; do rdmacaps show --format nfd -o /features/rdmacaps; sleep 300; done
          # The device cgroup would deny the nodes of a mere hostPath.
          securityContext: {privileged: true}
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: features, mountPath: /features}
      volumes:
        - name: features
          hostPath:
            path: /etc/kubernetes/node-feature-discovery/features.d
            type: DirectoryOrCreate
