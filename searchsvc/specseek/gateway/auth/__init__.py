"""Credentials. Each kind has a file here, which turns the final request into an authenticated one.

To add a kind, declare its keys in `settings.auth`, write its `Authenticator`, and list the two in `credentials`.
"""
