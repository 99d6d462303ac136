"""ResourceQuotas: what objects use, the running totals, and the check on writes."""
