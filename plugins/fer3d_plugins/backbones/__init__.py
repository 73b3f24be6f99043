"""Pretrained networks: their weights, their feature maps, and fast convolutions."""
