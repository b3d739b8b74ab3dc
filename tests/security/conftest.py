from providers.conftest import server  # noqa: F401
