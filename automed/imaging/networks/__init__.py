"""Pretrained networks. Only ``backbone`` and ``device`` import torch."""
