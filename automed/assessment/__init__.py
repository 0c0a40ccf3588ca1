"""How well a model will do on new patients, and how sure that is."""
