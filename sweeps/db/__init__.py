"""Transaction scopes, retries, driver errors, and SQL that the ORM cannot write. No models."""
