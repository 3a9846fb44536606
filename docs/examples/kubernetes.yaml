# Put the output of `muster --keygen job.key && cat job.key` in the Secret, then `kubectl apply`.
apiVersion: v1
kind: Secret
metadata:
  name: solver
stringData:
  key: REPLACE-WITH-YOUR-KEY
---
# Gives pod 0 the name solver-0.solver.
apiVersion: v1
kind: Service
metadata:
  name: solver
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: solver
---
apiVersion: batch/v1
kind: Job
metadata:
  name: solver
spec:
  completionMode: Indexed # muster reads JOB_COMPLETION_INDEX
  completions: 3
  parallelism: 3
  backoffLimit: 0
  template:
    spec:
      subdomain: solver
      restartPolicy: Never
      containers:
        - name: solver
          image: my-solver
          args: [--join, "solver-0.solver:7000", --nodes, "3", --ppn, "2", --key, /secret/key, --local-output, /solver]
          livenessProbe:
            exec: {command: [muster, --status]}
            timeoutSeconds: 15
          readinessProbe:
            exec: {command: [muster, --status, --ready]}
            timeoutSeconds: 15
          volumeMounts:
            - {name: key, mountPath: /secret, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: key, secret: {secretName: solver}}
        - {name: shm, emptyDir: {medium: Memory}}
