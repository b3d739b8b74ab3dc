"""The bundled attacks. Each is found by its entry point in the group ``terrarium.attacks``."""
