apiVersion: stable.example.com/v1
kind: CronTab
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  command: backup --all
