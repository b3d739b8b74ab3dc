"""The bundled defences. Each is found by its entry point in ``terrarium.defences``."""
