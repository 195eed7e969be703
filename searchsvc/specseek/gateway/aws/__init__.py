"""Calls AWS's APIs in their real protocols. This package needs the extra `aws`.

The specs are generated from the SDK's models, and do not describe the wire format. So the gateway uses the spec to
match and authorise a call, and botocore serialises the request and parses the response. botocore never sends anything.
"""
