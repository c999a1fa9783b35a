"""How podfit and the API server know each other: a certificate, and a secret path."""
