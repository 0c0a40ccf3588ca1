"""``finetune``."""


def finetune() -> None:
    """Fine-tune a pretrained network on images, and estimate how it will do on new patients."""
