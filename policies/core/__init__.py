"""The engine and what it stands on. Private: policies import from `policies` itself."""
