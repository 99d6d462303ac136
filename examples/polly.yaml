apiVersion: zoo.example.com/v1
kind: Parrot
metadata:
  name: polly
spec:
  phrase: Pieces of eight!
