# For "Restore a backup" in docs/operating.md. Set the image, the backup and the skips.
# The backups are on a claim of yours, nsd-backups, which the user 65532 must be able to write.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-nsd-0 # as the StatefulSet would make it
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nsd-restore
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: restore
          image: registry.example/nsd:VERSION
          args:
            - restore
            - /backups/nsd.bak
            - --data-dir=/var/lib/nsd/data
            - --skip=1000000
            - --skip-types=10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/nsd }
            - { name: backups, mountPath: /backups }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: data-nsd-0 }
        - name: backups
          persistentVolumeClaim: { claimName: nsd-backups }
