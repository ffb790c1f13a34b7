# The image comes from the Dockerfile beside this file. The volume holds nightly.toml and the corpus.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tokpipe-nightly
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 6
      # 75 and evictions are retried, and resume. The other failures need a person.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: { containerName: tokpipe, operator: In, values: [1, 2, 3, 4] }
          - action: Ignore
            onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 10
          securityContext: { runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
          containers:
            - name: tokpipe
              image: tokpipe
              imagePullPolicy: IfNotPresent
              args: [run, /srv/tokpipe/nightly.toml, --json, --log-format, json]
              # The number of workers follows these limits.
              resources:
                limits: { cpu: "8", memory: 16Gi }
              volumeMounts:
                - { name: data, mountPath: /srv/tokpipe }
          volumes:
            - name: data
              persistentVolumeClaim: { claimName: tokpipe-data }
