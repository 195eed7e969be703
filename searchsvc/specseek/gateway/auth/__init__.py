"""Credentials. Each kind has a file here, which adds the credential to the final request.

To add a kind, declare its keys in `settings.auth`, write its `Authenticator`, and register both in `credentials`.
"""
