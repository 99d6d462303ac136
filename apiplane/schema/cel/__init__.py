"""CEL as kube-apiserver 1.34 has it: the rules of a CRD, and single expressions.

Google's library parses. Its checker knows objects only as protobuf messages, and its evaluator has
no measure of cost, no unordered lists and no values of our own, so the later stages are here:

    syntax -> checker -> estimate (when a CRD is written)
                      -> program  (when an expression first runs)
"""

from apiplane.schema.cel.budget import Budget, CostError
from apiplane.schema.cel.definition import check_rules, malformed_rules
from apiplane.schema.cel.expression import EvaluationError, Expression, compile_expression
from apiplane.schema.cel.rules import Rules, compile_rules
from apiplane.schema.cel.syntax import CompileError
from apiplane.schema.cel.types import BOOL, DYN, STRING, Type

__all__ = [
    "BOOL",
    "DYN",
    "STRING",
    "Budget",
    "CompileError",
    "CostError",
    "EvaluationError",
    "Expression",
    "Rules",
    "Type",
    "check_rules",
    "compile_expression",
    "compile_rules",
    "malformed_rules",
]
