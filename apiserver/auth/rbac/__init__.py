"""Roles and bindings: what they allow, who may write them, and those that every server has."""
