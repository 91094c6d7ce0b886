# Three servers in any namespace. Set the image, and first make a secret of each
# configuration from nsd init, as docs/install.md shows.
apiVersion: v1
kind: Service
metadata:
  name: nsd-peers
  labels: { app.kubernetes.io/name: nsd }
spec:
  clusterIP: None
  # Founders must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: nsd }
  ports:
    - { name: https, port: 7400 }
    - { name: raft, port: 7401 }
---
apiVersion: v1
kind: Service
metadata:
  name: nsd
  labels: { app.kubernetes.io/name: nsd }
spec:
  selector: { app.kubernetes.io/name: nsd }
  ports:
    - { name: https, port: 7400 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nsd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: nsd }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nsd
spec:
  serviceName: nsd-peers
  # As many as nsd init was given.
  replicas: 3
  # No founder is ready until all have started.
  podManagementPolicy: Parallel
  # A rolling update can delete a healthy pod while another is down, and lose the
  # quorum. Evict the pods instead, as docs/install.md shows: that obeys the budget.
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: { app.kubernetes.io/name: nsd }
  template:
    metadata:
      labels: { app.kubernetes.io/name: nsd }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: nsd }
      containers:
        - name: nsd
          image: registry.example/nsd:VERSION
          args:
            - serve
            - --config=/etc/nsd/$(POD)
            - --data-dir=/var/lib/nsd/data
            - --quota=512MiB
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            # For `kubectl exec nsd-0 -- nsd status`.
            - { name: NSD_CONFIG, value: /etc/nsd/admin }
          ports:
            - { name: https, containerPort: 7400 }
            - { name: raft, containerPort: 7401 }
          # A large state takes a while to load.
          startupProbe:
            httpGet: { path: /livez, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /livez, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 2
          # The state is held in memory: raise this with --quota.
          resources:
            requests: { cpu: 500m, memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/nsd }
            - { name: nsd-0, mountPath: /etc/nsd/nsd-0, readOnly: true }
            - { name: nsd-1, mountPath: /etc/nsd/nsd-1, readOnly: true }
            - { name: nsd-2, mountPath: /etc/nsd/nsd-2, readOnly: true }
            - { name: admin, mountPath: /etc/nsd/admin, readOnly: true }
      volumes: # 288 is the mode 0440
        - { name: nsd-0, secret: { secretName: nsd-config-nsd-0, defaultMode: 288 } }
        - { name: nsd-1, secret: { secretName: nsd-config-nsd-1, defaultMode: 288 } }
        - { name: nsd-2, secret: { secretName: nsd-config-nsd-2, defaultMode: 288 } }
        - { name: admin, secret: { secretName: nsd-config-admin, defaultMode: 288 } }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
