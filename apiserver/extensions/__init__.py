"""The main server's own part in aggregation: certificates, trust and admission."""
