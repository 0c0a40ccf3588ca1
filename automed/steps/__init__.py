"""The steps that pipelines are made of. Exported models pickle these classes by their paths."""
