"""The gRPC codec for the API's verbs. proto/extension.proto is its contract."""
