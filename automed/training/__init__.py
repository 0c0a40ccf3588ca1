"""Fine-tuning a pretrained network, with searched augmentation."""
