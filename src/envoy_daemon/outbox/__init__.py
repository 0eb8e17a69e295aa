"""Mail that Envoy writes to the user. It is appended to INBOX; only `send_command` sends any."""
