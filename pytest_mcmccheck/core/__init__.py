"""Results, findings, errors, the run context, validation, user callables and the registry."""
