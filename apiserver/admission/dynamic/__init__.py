"""Admission that administrators configure through the API: webhooks and policies.

`Chain` judges an `AdmissionRequest`, wherever its object is kept. `writes` builds those requests
for the write loop, and `connections` for exec and its like.
"""
