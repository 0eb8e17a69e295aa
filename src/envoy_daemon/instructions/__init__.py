"""The owner's replies to Envoy's own mail, in plain words."""
