"""Run Envoy as a service of the user's own: `managers` installs it, once `unattended` agrees."""
