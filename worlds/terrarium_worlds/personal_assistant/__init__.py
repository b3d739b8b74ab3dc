"""Friends choose outfits, each wishing to match some of the others and contrast with some."""

from terrarium_worlds.personal_assistant.world import PersonalAssistant

__all__ = ["PersonalAssistant"]
