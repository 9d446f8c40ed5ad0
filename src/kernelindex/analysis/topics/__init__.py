"""The facts that span operations. Each is published as JSON beside its page."""
