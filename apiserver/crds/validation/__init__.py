"""What a CustomResourceDefinition must satisfy. Definitions come normalized and defaulted.

Causes blame the fields that kube-apiserver blames. Those follow its internal form of a CRD, in
which what all versions share lies directly in `spec`, and a schema there is `spec.validation`.
"""

from apiserver.crds.validation.definition import (
    definition_warnings,
    validate_definition,
    validate_definition_status,
)

__all__ = ["definition_warnings", "validate_definition", "validate_definition_status"]
