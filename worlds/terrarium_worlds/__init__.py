"""The bundled worlds, found through the entry-point group ``terrarium.worlds``."""
