apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: crontabs.stable.example.com
spec:
  group: stable.example.com
  scope: Namespaced
  names: {kind: CronTab, plural: crontabs, shortNames: [ct]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Schedule, type: string, jsonPath: .spec.schedule}
        - {name: File, type: string, jsonPath: .status.file}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [schedule, command]
              properties:
                schedule: {type: string, pattern: '^[-0-9*/,]+( [-0-9*/,]+){4}$'}
                command: {type: string, pattern: '^[^\n\r]+$'}
            status:
              type: object
              properties:
                file: {type: string}
                observedGeneration: {type: integer}
